/*
 * Plays a runtime whose GPUs have memory, and a program that runs a kernel on each: stand_in_gpu AGENT WAY END IN DATA...
 *
 * There is a GPU for each DATA, which is what the kernel leaves in the symbol hotswap_profile_blocks. As in ROCr, an
 * object gets one allocation, which the host cannot read but by hsa_memory_copy, which holds nothing until its
 * executable is frozen, and which is gone once that is destroyed or the runtime has shut down.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stand_in.h"
#include <hsa/hsa_ven_amd_loader.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "stand-in: failed: %s\n", #condition), _exit(99)))
#define POINTER(handled) ((void *)(uintptr_t)(handled).handle)

enum { MAX_GPUS = 8, LARGEST_FILE = 1 << 20, LARGEST_IMAGE = 1 << 20 };

/* It is its own loaded code object. */
static struct executable {
  char *base;
  char contents[LARGEST_IMAGE];
  size_t size, counters;
  bool is_frozen;
} executables[MAX_GPUS];

static const char *agent_name;
static pid_t owner;
static bool is_open = true;

static hsa_status_t agent_get_info(hsa_agent_t agent, hsa_agent_info_t key, void *value) {
  (void)agent;
  if (key != HSA_AGENT_INFO_NAME) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  strcpy(value, agent_name);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t from_memory(const void *data, size_t size, hsa_code_object_reader_t *reader) {
  (void)size;
  reader->handle = (uintptr_t)data;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t reader_destroy(hsa_code_object_reader_t reader) {
  (void)reader;
  return HSA_STATUS_SUCCESS;
}

static size_t address_of(const char *file, const char *name) {
  const Elf64_Ehdr *header = (const void *)file;
  const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);
    for (size_t n = 0; table->sh_type == SHT_SYMTAB && n < table->sh_size / sizeof *symbols; n++) {
      if (strcmp(file + sections[table->sh_link].sh_offset + symbols[n].st_name, name) == 0) return symbols[n].st_value;
    }
  }
  return 0;
}

static hsa_status_t load_by_address(hsa_executable_t handle, hsa_agent_t agent, hsa_code_object_t object,
                                    const char *options) {
  (void)agent, (void)options;
  struct executable *executable = POINTER(handle);
  const char *file = POINTER(object);
  const Elf64_Ehdr *header = (const void *)file;
  const Elf64_Phdr *segments = (const void *)(file + header->e_phoff);
  /* The last segment in the table decides. */
  for (int n = 0; n < header->e_phnum; n++) {
    if (segments[n].p_type == PT_LOAD) executable->size = segments[n].p_vaddr + segments[n].p_memsz;
  }
  CHECK(executable->size <= LARGEST_IMAGE);
  executable->base = mmap(NULL, executable->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  executable->counters = address_of(file, "hotswap_profile_blocks");
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t load_by_reader(hsa_executable_t executable, hsa_agent_t agent, hsa_code_object_reader_t reader,
                                   const char *options, hsa_loaded_code_object_t *loaded) {
  if (loaded != NULL) loaded->handle = executable.handle;
  return load_by_address(executable, agent, (hsa_code_object_t){reader.handle}, options);
}

static hsa_status_t freeze(hsa_executable_t executable, const char *options) {
  (void)options;
  ((struct executable *)POINTER(executable))->is_frozen = true;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t destroy(hsa_executable_t executable) {
  ((struct executable *)POINTER(executable))->is_frozen = false;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t memory_copy(void *to, const void *from, size_t size) {
  CHECK(is_open && getpid() == owner);
  for (struct executable *each = executables; each < executables + MAX_GPUS; each++) {
    size_t offset = (uintptr_t)from - (uintptr_t)each->base;
    if (offset >= each->size) continue;
    CHECK(each->is_frozen && size <= each->size - offset);
    if (getenv("STAND_IN_COPY_FAILS") != NULL) return HSA_STATUS_ERROR;
    memcpy(to, each->contents + offset, size);
    return HSA_STATUS_SUCCESS;
  }
  CHECK(!"the address is in an object");
  return HSA_STATUS_ERROR;
}

static hsa_status_t iterate_loaded(hsa_executable_t executable,
                                   hsa_status_t (*visit)(hsa_executable_t, hsa_loaded_code_object_t, void *), void *data) {
  return visit(executable, (hsa_loaded_code_object_t){executable.handle}, data);
}

static hsa_status_t loaded_info(hsa_loaded_code_object_t loaded, hsa_ven_amd_loader_loaded_code_object_info_t key,
                                void *value) {
  CHECK(key == HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA);
  *(int64_t *)value = (intptr_t)((struct executable *)POINTER(loaded))->base;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t get_major_table(uint16_t extension, uint16_t major, size_t size, void *table) {
  hsa_ven_amd_loader_1_03_pfn_t whole = {.hsa_ven_amd_loader_executable_iterate_loaded_code_objects = iterate_loaded,
                                         .hsa_ven_amd_loader_loaded_code_object_get_info = loaded_info};
  CHECK(extension == HSA_EXTENSION_AMD_LOADER && major == 1 && size <= sizeof whole);
  memcpy(table, &whole, size);
  return HSA_STATUS_SUCCESS;
}

static size_t read_file(const char *path, char *to, size_t room) {
  FILE *file = fopen(path, "rb");
  CHECK(file != NULL);
  size_t size = fread(to, 1, room, file);
  CHECK(fgetc(file) == EOF && fclose(file) == 0);
  return size;
}

/* As the runtime's static destructors do. */
static void close_runtime(void) { is_open = false; }

int main(int argc, char **argv) {
  int count = argc - 5;
  CHECK(count >= 1 && count <= MAX_GPUS);
  const char *way = argv[2], *end = argv[3];
  agent_name = argv[1];
  owner = getpid();
  atexit(close_runtime);
  struct entries own = {.hsa_system_get_major_extension_table_fn = get_major_table,
                        .hsa_agent_get_info_fn = agent_get_info,
                        .hsa_code_object_reader_create_from_memory_fn = from_memory,
                        .hsa_code_object_reader_destroy_fn = reader_destroy,
                        .hsa_executable_load_code_object_fn = load_by_address,
                        .hsa_executable_load_agent_code_object_fn = load_by_reader,
                        .hsa_executable_destroy_fn = destroy,
                        .hsa_executable_freeze_fn = freeze,
                        .hsa_memory_copy_fn = memory_copy};
  void *tool = start_tool(reset_table(&own, 0));
  struct entries api = current_entries();

  for (int n = 0; n < count; n++) {
    hsa_executable_t executable = {(uintptr_t)&executables[n]};
    hsa_agent_t agent = {1};
    hsa_code_object_reader_t reader;
    char *file = malloc(LARGEST_FILE);
    const struct entries *maker = strcmp(way, "hidden-second") == 0 && n == 1 ? &own : &api;
    maker->hsa_code_object_reader_create_from_memory_fn(file, read_file(argv[4], file, LARGEST_FILE), &reader);
    hsa_code_object_t address = {(uintptr_t)file};
    CHECK((strcmp(way, "address") == 0 ? api.hsa_executable_load_code_object_fn(executable, agent, address, NULL)
                                       : api.hsa_executable_load_agent_code_object_fn(executable, agent, reader, NULL,
                                                                                      NULL)) == HSA_STATUS_SUCCESS);
    api.hsa_code_object_reader_destroy_fn(reader);
    free(file);
    if (strcmp(end, "unfrozen") == 0 && n > 0) continue;
    CHECK(api.hsa_executable_freeze_fn(executable, NULL) == HSA_STATUS_SUCCESS);
    size_t at = executables[n].counters;
    if (at != 0) read_file(argv[5 + n], executables[n].contents + at, executables[n].size - at);
  }

  if (strcmp(end, "fork") == 0) {
    int status;
    if (fork() == 0) exit(0);
    CHECK(wait(&status) > 0 && status == 0);
  }
  bool is_abrupt = strcmp(end, "kill") == 0 || strcmp(end, "_exit") == 0;
  int destroyed = strcmp(end, "destroy") == 0 ? count : is_abrupt ? count - 1 : 0;
  for (int n = 0; n < destroyed; n++) api.hsa_executable_destroy_fn((hsa_executable_t){(uintptr_t)&executables[n]});
  if (strcmp(end, "kill") == 0) raise(SIGKILL);
  if (is_abrupt) _exit(0);
  if (strcmp(end, "shut-down") == 0) {
    ((void (*)(void))dlsym(tool, "OnUnload"))();
    close_runtime();
    dlclose(tool);
  }
  return 0;
}
