/*
 * Copies the buffers that passes have added to an object out of the GPU, into the folder that HOTSWAP_HOOK_BUFFERS names.
 *
 * The runtime gives an object one allocation, which lies LOAD_DELTA above the object's own addresses. It fills that
 * only when the executable is frozen, and frees it when the executable is destroyed. So each frozen object is read once:
 * before it is destroyed, before the runtime shuts down, or at exit, whichever comes first.
 *
 * Each gets an empty file when it is frozen, so that a program which is killed leaves word of what was lost. The file
 * is later filled, and given a second name that ends in `.done`. It has the table of buffers after its size, and then each buffer after
 * its address and its size. Those numbers have 64 bits.
 *
 * An object whose bytes the hook cannot see may have buffers, so it gets an empty file too. Where not even that can be
 * left, the load or the freeze fails.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api_table.h"
#include "hook.h"
#include <hsa/hsa_ven_amd_loader.h>

static const char TABLE_SECTION[] = ".hotswap.buffers", BUFFER_PREFIX[] = ".bss.hotswap.";

struct buffer {
  uint64_t address, size;
};

struct object {
  struct object *next;
  uint64_t executable;
  /* A process that is forked inherits this list, but not the GPU's memory. */
  pid_t process;
  bool is_located;
  int64_t delta;
  /* NULL until the executable is frozen. */
  char *file;
  char *table;
  uint64_t table_size;
  size_t count;
  struct buffer buffers[];
};

static const struct core_table *runtime;
static char folder[PATH_MAX];
static pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *objects;
static _Atomic pid_t reading_process;

void buffers_prepare(const struct core_table *table) {
  const char *given = getenv("HOTSWAP_HOOK_BUFFERS");
  runtime = table;
  snprintf(folder, sizeof folder, "%s", given == NULL ? "" : given);
}

static Elf64_Shdr section_of(struct bytes image, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, image.data + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

/* Whether a section's name starts with so many bytes of `start`. */
static bool is_named(struct bytes image, Elf64_Shdr names, Elf64_Shdr section, const char *start, size_t length) {
  return names.sh_type == SHT_STRTAB && section.sh_name <= names.sh_size && length <= names.sh_size - section.sh_name &&
         memcmp(image.data + names.sh_offset + section.sh_name, start, length) == 0;
}

static void free_object(struct object *object) {
  if (object == NULL) return;
  free(object->table);
  free(object->file);
  free(object);
}

/* NULL if it cannot be told which buffers it has. */
static struct object *describe(struct bytes image) {
  Elf64_Ehdr header;
  if (image.data == NULL || elf_extent(image.data, image.size) == 0) return NULL;
  memcpy(&header, image.data, sizeof header);
  if (header.e_shstrndx >= header.e_shnum) return NULL;
  Elf64_Shdr names = section_of(image, &header, header.e_shstrndx);
  struct object *object = calloc(1, sizeof *object + header.e_shnum * sizeof(struct buffer));
  for (size_t n = 0; object != NULL && n < header.e_shnum; n++) {
    Elf64_Shdr section = section_of(image, &header, n);
    if (section.sh_type == SHT_NOBITS && is_named(image, names, section, BUFFER_PREFIX, strlen(BUFFER_PREFIX))) {
      object->buffers[object->count++] = (struct buffer){section.sh_addr, section.sh_size};
    } else if (section.sh_type == SHT_PROGBITS && object->table == NULL &&
               is_named(image, names, section, TABLE_SECTION, sizeof TABLE_SECTION)) {
      /* A copy, as the program may free its bytes before the end. */
      object->table = malloc(object->table_size = section.sh_size);
      if (object->table != NULL) memcpy(object->table, image.data + section.sh_offset, section.sh_size);
    }
  }
  return object;
}

/* The name of a new, empty file, from malloc. NULL after a complaint. */
static char *make_file(void) {
  char *name;
  if (asprintf(&name, "%s/XXXXXX", folder) < 0) name = NULL;
  int file = name == NULL ? -1 : mkostemp(name, O_CLOEXEC);
  if (file >= 0) {
    close(file);
    return name;
  }
  complain("cannot write to %s: %s; the load fails, as the object's buffers would be lost", folder, strerror(errno));
  free(name);
  return NULL;
}

static bool note_as_lost(void) {
  complain("cannot see which buffers a code object has, and so will not read them");
  char *name = make_file();
  bool is_noted = name != NULL;
  free(name);
  return is_noted;
}

static hsa_status_t keep_last(hsa_executable_t executable, hsa_loaded_code_object_t each, void *last) {
  (void)executable;
  *(hsa_loaded_code_object_t *)last = each;
  return HSA_STATUS_SUCCESS;
}

static bool locate(hsa_executable_t executable, hsa_loaded_code_object_t loaded, int64_t *delta) {
  hsa_ven_amd_loader_1_01_pfn_t loader = {0};
  if (runtime->get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader) != HSA_STATUS_SUCCESS) {
    return false;
  }
  if (loaded.handle == 0) loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(executable, keep_last, &loaded);
  return loader.hsa_ven_amd_loader_loaded_code_object_get_info(
             loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA, delta) == HSA_STATUS_SUCCESS;
}

/* It is registered after the runtime has started, and so runs before the runtime's own destructors. */
static void save_at_exit(void) {
  /* In a forked child, the lock may be held by a thread that is not there. */
  if (reading_process == getpid()) buffers_save(0);
}

bool buffers_note(uint64_t executable, uint64_t loaded, struct bytes image) {
  if (*folder == '\0') return true;
  struct object *object = describe(image);
  if (object == NULL) return note_as_lost();
  if (object->count == 0) {
    free_object(object);
    return true;
  }
  object->executable = executable;
  object->process = getpid();
  object->is_located = locate((hsa_executable_t){executable}, (hsa_loaded_code_object_t){loaded}, &object->delta);
  pthread_mutex_lock(&objects_lock);
  object->next = objects;
  objects = object;
  if (reading_process != object->process) atexit(save_at_exit);
  reading_process = object->process;
  pthread_mutex_unlock(&objects_lock);
  return true;
}

bool buffers_freeze(uint64_t executable) {
  bool are_noted = true;
  pthread_mutex_lock(&objects_lock);
  for (struct object *each = objects; each != NULL; each = each->next) {
    if (each->executable != executable || each->file != NULL) continue;
    if ((each->file = make_file()) == NULL) are_noted = false;
  }
  pthread_mutex_unlock(&objects_lock);
  return are_noted;
}

static bool write_buffer(FILE *file, const struct object *object, struct buffer buffer) {
  void *copy = malloc(buffer.size);
  const void *original = (const void *)(uintptr_t)(buffer.address + (uint64_t)object->delta);
  bool is_written = copy != NULL && runtime->memory_copy(copy, original, buffer.size) == HSA_STATUS_SUCCESS &&
                    fwrite(&buffer, sizeof buffer, 1, file) == 1 && fwrite(copy, buffer.size, 1, file) == 1;
  free(copy);
  return is_written;
}

static bool save(const struct object *object) {
  FILE *file = object->is_located && object->table != NULL ? fopen(object->file, "we") : NULL;
  if (file == NULL) return false;
  bool is_whole = fwrite(&object->table_size, sizeof object->table_size, 1, file) == 1 &&
                  fwrite(object->table, object->table_size, 1, file) == 1;
  for (size_t n = 0; is_whole && n < object->count; n++) is_whole = write_buffer(file, object, object->buffers[n]);
  char done[PATH_MAX + 16];
  snprintf(done, sizeof done, "%s.done", object->file);
  /* The first name stays, or it could be drawn again. */
  return fclose(file) == 0 && is_whole && link(object->file, done) == 0;
}

void buffers_save(uint64_t executable) {
  /* The lock is held throughout, so that no other thread frees an object while it is read. */
  pthread_mutex_lock(&objects_lock);
  for (struct object **place = &objects, *each; (each = *place) != NULL;) {
    if (executable != 0 && each->executable != executable) {
      place = &each->next;
      continue;
    }
    *place = each->next;
    if (each->file != NULL && each->process == getpid() && !save(each)) complain("cannot read an object's buffers back");
    free_object(each);
  }
  pthread_mutex_unlock(&objects_lock);
}
