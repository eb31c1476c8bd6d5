/*
 * Plays the runtime, and a program on top of it: stand_in AGENT WAY OUT IN...
 *
 * Each IN is loaded by a thread of its own. Like ROCr, an executable keeps only a pointer to what it loaded, and reads
 * it when it is destroyed, long after the program has dropped its reader and its own bytes. What it then sees goes to
 * OUT.n, and a line says `loaded` (the program's very bytes), `replaced` or `failed STATUS`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stand_in.h"
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "stand-in: failed: %s\n", #condition), exit(99)))
#define POINTER(handled) ((void *)(uintptr_t)(handled).handle)

/* Not a multiple of the page size, as in a fat binary. */
enum { RANGE_OFFSET = 5000, MAX_LOADS = 32 };

static const struct agent {
  const char *key, *name;
  int revision;
} AGENTS[] = {{"a0", "gfx1250", 0},         {"b0", "gfx1250", 1}, {"secretive", "gfx1250", -1},
              {"strict", "gfx1250-strict", 0}, {"other", "gfx942", 0}};

struct reader {
  const char *data;
  size_t size;
  char *owned;
};

struct load {
  const char *input;
  char output[4096];
  pthread_t thread;
  hsa_status_t status;
  bool is_replaced;
  /* What the executable loaded. hsa.h says that the reader must outlive it. */
  const struct reader *loaded_from;
  const char *data;
  size_t size;
  /* What the program must keep, if that is its own. */
  char *source;
  hsa_code_object_reader_t reader;
};

static const char *way;
static hsa_agent_t agent;
static struct entries api;

static hsa_status_t agent_get_info(hsa_agent_t handle, hsa_agent_info_t key, void *value) {
  const struct agent *asked = POINTER(handle);
  if (key == HSA_AGENT_INFO_NAME) strncpy(value, asked->name, 64);
  else if ((int)key == HSA_AMD_AGENT_INFO_ASIC_REVISION && asked->revision >= 0) *(uint32_t *)value = asked->revision;
  else return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t from_memory(const void *data, size_t size, hsa_code_object_reader_t *handle) {
  struct reader *reader = malloc(sizeof *reader);
  *reader = (struct reader){data, size, NULL};
  handle->handle = (uintptr_t)reader;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t from_range(hsa_file_t file, size_t offset, size_t size, hsa_code_object_reader_t *handle) {
  char *data = malloc(size);
  CHECK(pread(file, data, size, offset) == (ssize_t)size);
  from_memory(data, size, handle);
  ((struct reader *)POINTER(*handle))->owned = data;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t from_file(hsa_file_t file, hsa_code_object_reader_t *handle) {
  return from_range(file, 0, lseek(file, 0, SEEK_END), handle);
}

static hsa_status_t reader_destroy(hsa_code_object_reader_t handle) {
  free(((struct reader *)POINTER(handle))->owned);
  free(POINTER(handle));
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t get_major_table(uint16_t extension, uint16_t major, size_t size, void *table) {
  CHECK(extension == HSA_EXTENSION_AMD_LOADER && major == 1);
  hsa_ven_amd_loader_1_03_pfn_t whole = {
      .hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size = from_range};
  memcpy(table, &whole, size < sizeof whole ? size : sizeof whole);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t get_table(uint16_t extension, uint16_t major, uint16_t minor, void *table) {
  size_t size = minor == 1 ? sizeof(hsa_ven_amd_loader_1_01_pfn_t) : sizeof(hsa_ven_amd_loader_1_03_pfn_t);
  return get_major_table(extension, major, size, table);
}

static hsa_status_t load_by_reader(hsa_executable_t executable, hsa_agent_t onto, hsa_code_object_reader_t handle,
                                   const char *options, hsa_loaded_code_object_t *loaded) {
  CHECK(onto.handle == agent.handle && strcmp(options, "options") == 0 && loaded != NULL);
  struct load *load = POINTER(executable);
  struct reader *reader = POINTER(handle);
  load->loaded_from = reader;
  load->data = reader->data;
  load->size = reader->size;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t load_for_program(hsa_executable_t executable, hsa_code_object_reader_t handle, const char *options,
                                     hsa_loaded_code_object_t *loaded) {
  return load_by_reader(executable, agent, handle, options, loaded);
}

static hsa_status_t load_by_address(hsa_executable_t executable, hsa_agent_t onto, hsa_code_object_t object,
                                    const char *options) {
  CHECK(onto.handle == agent.handle && strcmp(options, "options") == 0);
  struct load *load = POINTER(executable);
  const Elf64_Ehdr *header = POINTER(object);
  load->data = POINTER(object);
  load->size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t executable_destroy(hsa_executable_t executable) {
  struct load *load = POINTER(executable);
  if (load->data == NULL) return HSA_STATUS_SUCCESS;
  CHECK(load->loaded_from == NULL || load->loaded_from->data == load->data);
  char *copy = memcpy(malloc(load->size), load->data, load->size);
  FILE *file = fopen(load->output, "wb");
  CHECK(file != NULL && fwrite(copy, 1, load->size, file) == load->size && fclose(file) == 0);
  free(copy);
  return HSA_STATUS_SUCCESS;
}

static void make_range_reader(struct load *load, size_t size) {
  FILE *fat = tmpfile();
  CHECK(pwrite(fileno(fat), load->source, size, RANGE_OFFSET) == (ssize_t)size);
  CHECK(pwrite(fileno(fat), "tail", 4, RANGE_OFFSET + size) == 4);
  /* A table that is too old for the entry must not be written past. */
  hsa_ven_amd_loader_1_01_pfn_t *old = malloc(sizeof *old);
  api.hsa_system_get_major_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, sizeof *old, old);
  api.hsa_system_get_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, 1, old);
  free(old);
  hsa_ven_amd_loader_1_03_pfn_t loader;
  if (strcmp(way, "old-range") == 0) api.hsa_system_get_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, 3, &loader);
  else api.hsa_system_get_major_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
  loader.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(fileno(fat), RANGE_OFFSET, size,
                                                                                 &load->reader);
  fclose(fat);
}

static void drop_own_bytes(struct load *load) {
  if (load->reader.handle != 0) api.hsa_code_object_reader_destroy_fn(load->reader);
  free(load->source);
  load->reader.handle = 0;
  load->source = NULL;
}

static void *run_load(void *argument) {
  struct load *load = argument;
  struct stat info;
  int file = open(load->input, O_RDONLY);
  CHECK(file >= 0 && fstat(file, &info) == 0);
  size_t size = info.st_size;
  CHECK(read(file, load->source = malloc(size), size) == (ssize_t)size);
  bool is_for_program = strcmp(way, "program") == 0;
  if (is_for_program || strcmp(way, "memory") == 0) {
    api.hsa_code_object_reader_create_from_memory_fn(load->source, size, &load->reader);
  }
  if (strcmp(way, "file") == 0) api.hsa_code_object_reader_create_from_file_fn(file, &load->reader);
  if (strcmp(way, "unseen") == 0) from_memory(load->source, size, &load->reader);
  if (strstr(way, "range") != NULL) make_range_reader(load, size);
  close(file);

  hsa_executable_t executable = {(uintptr_t)load};
  hsa_code_object_t address = {(uintptr_t)load->source};
  hsa_loaded_code_object_t loaded;
  bool has_reader = load->reader.handle != 0;
  const char *own = has_reader ? ((struct reader *)POINTER(load->reader))->data : load->source;
  load->status = is_for_program
                     ? api.hsa_executable_load_program_code_object_fn(executable, load->reader, "options", &loaded)
                 : has_reader
                     ? api.hsa_executable_load_agent_code_object_fn(executable, agent, load->reader, "options", &loaded)
                     : api.hsa_executable_load_code_object_fn(executable, agent, address, "options");
  load->is_replaced = load->status == HSA_STATUS_SUCCESS && load->data != own;
  if (load->is_replaced) drop_own_bytes(load);
  return NULL;
}

static void *run_destroy(void *load) {
  api.hsa_executable_destroy_fn((hsa_executable_t){(uintptr_t)load});
  drop_own_bytes(load);
  return NULL;
}

static int setting(const char *name) { return getenv(name) == NULL ? 0 : atoi(getenv(name)); }

static void *start_runtime(void) {
  struct entries own = {get_table,      get_major_table, agent_get_info, from_file,         from_memory,
                        reader_destroy, load_by_address, load_by_reader, load_for_program,
                        executable_destroy, NULL, NULL};
  void *tool = start_tool(reset_table(&own, setting("STAND_IN_CORE_VERSION")));
  api = current_entries();
  return tool;
}

static void in_threads(struct load *loads, int count, void *(*work)(void *)) {
  for (int n = 0; n < count; n++) CHECK(pthread_create(&loads[n].thread, NULL, work, &loads[n]) == 0);
  for (int n = 0; n < count; n++) pthread_join(loads[n].thread, NULL);
}

int main(int argc, char **argv) {
  static struct load loads[MAX_LOADS];
  int count = argc - 4;
  CHECK(count >= 1 && count <= MAX_LOADS);
  for (size_t n = 0; n < sizeof AGENTS / sizeof *AGENTS; n++) {
    if (strcmp(AGENTS[n].key, argv[1]) == 0) agent.handle = (uintptr_t)&AGENTS[n];
  }
  way = argv[2];
  if (setting("STAND_IN_IGNORE_SIGCHLD")) signal(SIGCHLD, SIG_IGN);
  CHECK(chdir("/") == 0);

  /* An earlier session ends in hsa_shut_down with its executables still there. */
  for (int earlier = setting("STAND_IN_EARLIER_SESSIONS"); earlier >= 0; earlier--) {
    void *tool = start_runtime();
    for (int n = 0; n < count; n++) {
      loads[n] = (struct load){.input = argv[4 + n]};
      snprintf(loads[n].output, sizeof loads[n].output, "%s.%d", argv[3], n);
    }
    in_threads(loads, count, run_load);
    if (earlier == 0) break;
    void (*on_unload)(void) = dlsym(tool, "OnUnload");
    if (on_unload != NULL) on_unload();
    for (int n = 0; n < count; n++) executable_destroy((hsa_executable_t){(uintptr_t)&loads[n]});
    /* The runtime's readers end with it. */
    for (int n = 0; n < count; n++) {
      if (loads[n].is_replaced) free((void *)loads[n].loaded_from);
    }
    dlclose(tool);
  }
  in_threads(loads, count, run_destroy);

  for (int n = 0; n < count; n++) {
#ifdef __SANITIZE_ADDRESS__
    /* The leak checker would miss bytes that the hook keeps for ever. */
    if (loads[n].is_replaced) CHECK(__asan_address_is_poisoned(loads[n].data));
#endif
    if (loads[n].status != HSA_STATUS_SUCCESS) printf("failed 0x%x\n", loads[n].status);
    else puts(loads[n].is_replaced ? "replaced" : "loaded");
  }
  return 0;
}
