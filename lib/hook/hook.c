/*
 * An HSA tool library, named in HSA_TOOLS_LIB, that has hotswap rewrite each gfx1250 code object that is loaded onto an
 * A0 agent, and the code of any other processor that the recipe is for.
 *
 * A load names only an opaque reader, so the hook notes each reader's bytes when it is made. It rewrites at the load,
 * when the agent is known, and gives the runtime a reader of its own. hsa.h asks that a reader and its bytes outlive the
 * executables loaded from them, so both live until their executable is destroyed.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api_table.h"
#include "hook.h"
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

enum { MACHINE_AMDGPU = 224, MACH_GFX1250 = 0x49, MACH_GFX12_5_GENERIC = 0x5b, AGENT_NAME_SIZE = 64, LIST_SIZE = 512 };

struct reader {
  struct reader *next;
  uint64_t handle;
  struct bytes bytes;
  /* For a file, which the program may close once it has the reader. */
  void *mapping;
  size_t mapping_size;
};

/* A reader that the hook made, of rewritten bytes. */
struct own_reader {
  struct own_reader *next;
  uint64_t executable;
  hsa_code_object_reader_t handle;
};

typedef hsa_status_t (*reader_from_range_fn)(hsa_file_t, size_t, size_t, hsa_code_object_reader_t *);

static struct core_table runtime;
static _Atomic reader_from_range_fn runtime_reader_from_range;
static bool is_forced;
bool allows_unpatched;
/* For processors without steppings that the recipe is for: their agents' names, and their objects' machine numbers. */
static char served_agents[LIST_SIZE], served_machines[LIST_SIZE];

static pthread_mutex_t readers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct reader *readers;
static struct own_reader *own_readers;

void complain(const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "hotswap hook: %s\n", text);
}

static void add_reader(struct reader *reader) {
  pthread_mutex_lock(&readers_lock);
  reader->next = readers;
  readers = reader;
  pthread_mutex_unlock(&readers_lock);
}

static struct reader *find_reader(uint64_t handle, bool removes) {
  pthread_mutex_lock(&readers_lock);
  struct reader **link = &readers;
  while (*link != NULL && (*link)->handle != handle) link = &(*link)->next;
  struct reader *found = *link;
  if (found != NULL && removes) *link = found->next;
  pthread_mutex_unlock(&readers_lock);
  return found;
}

static void free_reader(struct reader *reader) {
  if (reader != NULL && reader->mapping != NULL) munmap(reader->mapping, reader->mapping_size);
  free(reader);
}

static void keep_own_readers(struct own_reader *list) {
  pthread_mutex_lock(&readers_lock);
  for (struct own_reader *next; list != NULL; list = next) {
    next = list->next;
    list->next = own_readers;
    own_readers = list;
  }
  pthread_mutex_unlock(&readers_lock);
}

static struct own_reader *take_own_readers(uint64_t executable) {
  struct own_reader *taken = NULL;
  pthread_mutex_lock(&readers_lock);
  for (struct own_reader **link = &own_readers; *link != NULL;) {
    struct own_reader *each = *link;
    if (each->executable != executable) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    each->next = taken;
    taken = each;
  }
  pthread_mutex_unlock(&readers_lock);
  return taken;
}

static void free_own_readers(struct own_reader *list) {
  for (struct own_reader *next; list != NULL; list = next) {
    next = list->next;
    free(list);
  }
}

/* A reader that cannot be noted still serves other agents. A load onto A0 then fails. */
static void note_reader(struct reader contents) {
  struct reader *reader = malloc(sizeof *reader);
  if (reader == NULL) {
    if (contents.mapping != NULL) munmap(contents.mapping, contents.mapping_size);
    return;
  }
  *reader = contents;
  add_reader(reader);
}

/* A size of 0 means the rest of the file. */
static void note_file_reader(hsa_code_object_reader_t handle, hsa_file_t file, size_t offset, size_t size) {
  struct stat info;
  if (fstat(file, &info) != 0 || (size_t)info.st_size <= offset) return;
  size_t rest = (size_t)info.st_size - offset;
  if (size == 0 || size > rest) size = rest;
  size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
  unsigned char *mapping = mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, file, (off_t)(offset - lead));
  if (mapping == MAP_FAILED) return;
  note_reader((struct reader){NULL, handle.handle, {mapping + lead, size}, mapping, lead + size});
}

static hsa_status_t reader_from_memory(const void *data, size_t size, hsa_code_object_reader_t *reader) {
  hsa_status_t status = runtime.reader_from_memory(data, size, reader);
  if (status == HSA_STATUS_SUCCESS) note_reader((struct reader){.handle = reader->handle, .bytes = {data, size}});
  return status;
}

static hsa_status_t reader_from_file(hsa_file_t file, hsa_code_object_reader_t *reader) {
  hsa_status_t status = runtime.reader_from_file(file, reader);
  if (status == HSA_STATUS_SUCCESS) note_file_reader(*reader, file, 0, 0);
  return status;
}

static hsa_status_t reader_from_range(hsa_file_t file, size_t offset, size_t size, hsa_code_object_reader_t *reader) {
  hsa_status_t status = runtime_reader_from_range(file, offset, size, reader);
  if (status == HSA_STATUS_SUCCESS) note_file_reader(*reader, file, offset, size);
  return status;
}

/* The note goes first: once the runtime has freed a handle, another thread may get it. */
static hsa_status_t reader_destroy(hsa_code_object_reader_t handle) {
  struct reader *reader = find_reader(handle.handle, true);
  hsa_status_t status = runtime.reader_destroy(handle);
  if (status == HSA_STATUS_SUCCESS) free_reader(reader);
  else if (reader != NULL) add_reader(reader);
  return status;
}

/* HIP reads an object inside a fat binary through this entry of the loader's own table. */
static void intercept_loader_table(hsa_ven_amd_loader_1_02_pfn_t *table) {
  reader_from_range_fn *entry = &table->hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size;
  if (*entry == NULL || *entry == reader_from_range) return;
  runtime_reader_from_range = *entry;
  *entry = reader_from_range;
}

static hsa_status_t get_major_extension_table(uint16_t extension, uint16_t major, size_t size, void *table) {
  hsa_status_t status = runtime.get_major_extension_table(extension, major, size, table);
  bool is_loader = status == HSA_STATUS_SUCCESS && extension == HSA_EXTENSION_AMD_LOADER && major == 1;
  if (is_loader && size >= sizeof(hsa_ven_amd_loader_1_02_pfn_t)) intercept_loader_table(table);
  return status;
}

static hsa_status_t get_extension_table(uint16_t extension, uint16_t major, uint16_t minor, void *table) {
  hsa_status_t status = runtime.get_extension_table(extension, major, minor, table);
  bool is_loader = status == HSA_STATUS_SUCCESS && extension == HSA_EXTENSION_AMD_LOADER && major == 1;
  if (is_loader && minor >= 2) intercept_loader_table(table);
  return status;
}

/* Each item of a list has a comma on both sides. */
static void read_list(char list[LIST_SIZE], const char *variable) {
  const char *value = getenv(variable);
  snprintf(list, LIST_SIZE, ",%s,", value == NULL ? "" : value);
}

static bool is_listed(const char *list, const char *item) {
  char enclosed[AGENT_NAME_SIZE + 3];
  snprintf(enclosed, sizeof enclosed, ",%s,", item);
  return *item != '\0' && strstr(list, enclosed) != NULL;
}

/* An agent that hides its name or its revision counts as A0, since rewritten code runs on both steppings. */
static enum need need_of(hsa_agent_t agent) {
  char name[AGENT_NAME_SIZE + 1] = "";
  uint32_t revision = 0;
  if (agent.handle == 0 || runtime.agent_get_info(agent, HSA_AGENT_INFO_NAME, name) != HSA_STATUS_SUCCESS) {
    return NEEDS_A0;
  }
  if (strcmp(name, "gfx1250-strict") == 0) return NEEDS_STRICT;
  if (strcmp(name, "gfx1250") == 0) {
    hsa_status_t status = runtime.agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_ASIC_REVISION, &revision);
    if (status != HSA_STATUS_SUCCESS || revision == 0) return NEEDS_A0;
  }
  return is_forced || is_listed(served_agents, name) ? NEEDS_RECIPE : NEEDS_NOTHING;
}

/* 0 for what is no code object. */
static unsigned machine_of(struct bytes object) {
  Elf64_Ehdr header;
  if (object.size < sizeof header || memcmp(object.data, ELFMAG, SELFMAG) != 0) return 0;
  memcpy(&header, object.data, sizeof header);
  return header.e_machine == MACHINE_AMDGPU ? header.e_flags & 0xff : 0;
}

/* Says whether to load an object that could not be rewritten. */
static bool goes_on_unpatched(void) {
  complain(allows_unpatched ? "loading the object UNPATCHED, as asked; it may hang the GPU"
                            : "the load fails; launch --allow-unpatched loads such an object as it is");
  return allows_unpatched;
}

/* The bytes to load, which may be `source` itself. `data` is NULL if the load must fail. */
static struct bytes bytes_to_load(hsa_executable_t executable, struct bytes source, enum need need) {
  unsigned machine = machine_of(source);
  if (machine != MACH_GFX1250 && machine != MACH_GFX12_5_GENERIC) {
    char number[4];
    snprintf(number, sizeof number, "%u", machine);
    if (!is_listed(served_machines, number)) return source;
    need = NEEDS_RECIPE;
  }
  struct bytes rewritten = rewrites_hold(executable.handle, source, need);
  return rewritten.data == NULL && goes_on_unpatched() ? source : rewritten;
}

/* Puts a reader of the hook's own in place of the program's, if the object must change. `chosen` gets its bytes. */
static hsa_status_t choose_reader(hsa_executable_t executable, enum need need, hsa_code_object_reader_t *handle,
                                  struct bytes *chosen) {
  struct reader *reader = find_reader(handle->handle, false);
  *chosen = reader == NULL ? (struct bytes){NULL, 0} : reader->bytes;
  if (need == NEEDS_NOTHING) return HSA_STATUS_SUCCESS;
  if (reader == NULL) {
    complain("cannot see the bytes of a code object, as its reader was made behind the hook's back");
    return goes_on_unpatched() ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
  }
  struct bytes bytes = *chosen = bytes_to_load(executable, reader->bytes, need);
  if (bytes.data == NULL) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  if (bytes.data == reader->bytes.data) return HSA_STATUS_SUCCESS;

  struct own_reader *own = malloc(sizeof *own);
  if (own == NULL) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  hsa_status_t status = runtime.reader_from_memory(bytes.data, bytes.size, handle);
  if (status != HSA_STATUS_SUCCESS) {
    free(own);
    return status;
  }
  *own = (struct own_reader){NULL, executable.handle, *handle};
  keep_own_readers(own);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t status_of(bool is_noted) { return is_noted ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES; }

static hsa_status_t load_agent_code_object(hsa_executable_t executable, hsa_agent_t agent,
                                           hsa_code_object_reader_t handle, const char *options,
                                           hsa_loaded_code_object_t *loaded) {
  struct bytes bytes;
  hsa_loaded_code_object_t unwanted = {0};
  if (loaded == NULL) loaded = &unwanted;
  hsa_status_t status = choose_reader(executable, need_of(agent), &handle, &bytes);
  if (status == HSA_STATUS_SUCCESS) status = runtime.load_agent_code_object(executable, agent, handle, options, loaded);
  if (status == HSA_STATUS_SUCCESS) status = status_of(buffers_note(executable.handle, loaded->handle, bytes));
  return status;
}

/* It names no agent, so its code may run on any. */
static hsa_status_t load_program_code_object(hsa_executable_t executable, hsa_code_object_reader_t handle,
                                             const char *options, hsa_loaded_code_object_t *loaded) {
  struct bytes bytes;
  hsa_loaded_code_object_t unwanted = {0};
  if (loaded == NULL) loaded = &unwanted;
  hsa_status_t status = choose_reader(executable, NEEDS_A0, &handle, &bytes);
  if (status == HSA_STATUS_SUCCESS) status = runtime.load_program_code_object(executable, handle, options, loaded);
  if (status == HSA_STATUS_SUCCESS) status = status_of(buffers_note(executable.handle, loaded->handle, bytes));
  return status;
}

/* The deprecated way in, where the handle is the address of the ELF file, and no size is given. */
static hsa_status_t load_code_object(hsa_executable_t executable, hsa_agent_t agent, hsa_code_object_t object,
                                     const char *options) {
  enum need need = need_of(agent);
  const unsigned char *image = (const unsigned char *)(uintptr_t)object.handle;
  struct bytes bytes = {image, image == NULL ? 0 : elf_extent(image, SIZE_MAX)};
  if (need != NEEDS_NOTHING && image != NULL) {
    bytes = bytes_to_load(executable, bytes, need);
    if (bytes.data == NULL) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
    object.handle = (uintptr_t)bytes.data;
  }
  hsa_status_t status = runtime.load_code_object(executable, agent, object, options);
  if (status == HSA_STATUS_SUCCESS) status = status_of(buffers_note(executable.handle, 0, bytes));
  return status;
}

static hsa_status_t executable_freeze(hsa_executable_t executable, const char *options) {
  hsa_status_t status = runtime.executable_freeze(executable, options);
  if (status == HSA_STATUS_SUCCESS) status = status_of(buffers_freeze(executable.handle));
  return status;
}

static hsa_status_t executable_destroy(hsa_executable_t executable) {
  if (executable.handle != 0) buffers_save(executable.handle);
  struct hold *holds = rewrites_detach(executable.handle);
  struct own_reader *own = take_own_readers(executable.handle);
  hsa_status_t status = runtime.executable_destroy(executable);
  if (status != HSA_STATUS_SUCCESS) {
    keep_own_readers(own);
    rewrites_reattach(holds);
    return status;
  }
  for (struct own_reader *each = own; each != NULL; each = each->next) runtime.reader_destroy(each->handle);
  free_own_readers(own);
  rewrites_release(holds);
  return status;
}

static bool is_set(const char *name) {
  const char *value = getenv(name);
  return value != NULL && *value != '\0' && strcmp(value, "0") != 0;
}

/* Lets `launch` see that this library loads on this machine. It is no hook for that hotswap unless it answers so. */
__attribute__((constructor)) static void answer_probe(void) {
  static const char ANSWER[] = "hotswap hook 4\n";
  if (is_set("HOTSWAP_HOOK_PROBE")) _exit(write(STDOUT_FILENO, ANSWER, sizeof ANSWER - 1) < 0);
}

/* The runtime ignores a tool that fails to start, and would then load every object unpatched. */
static bool cannot_start(const char *reason) {
  complain("cannot start: %s", reason);
  if (allows_unpatched) return false;
  complain("ending the program, whose kernels would run unpatched; launch --allow-unpatched lets them");
  _exit(2);
}

/* The runtime calls this while it can still copy memory, before it destroys its executables and resets the table. */
__attribute__((visibility("default"))) void OnUnload(void) { buffers_save(0); }

/*
 * The executables outlive OnUnload, so what an earlier hsa_init left is freed here instead, which is why the library is
 * linked with -z nodelete.
 */
__attribute__((visibility("default"))) bool OnLoad(struct api_table *table, uint64_t version, uint64_t failed_count,
                                                   const char *const *failed_names) {
  (void)version, (void)failed_count, (void)failed_names;
  is_forced = is_set("HOTSWAP_HOOK_FORCE");
  read_list(served_agents, "HOTSWAP_HOOK_AGENTS");
  read_list(served_machines, "HOTSWAP_HOOK_MACHINES");
  allows_unpatched = is_set("HOTSWAP_HOOK_ALLOW_UNPATCHED");
  struct core_table *core = table->core;
  if (core->version.major < FIRST_CORE_VERSION || core->version.major > LAST_CORE_VERSION ||
      core->version.minor < sizeof *core) {
    return cannot_start("this runtime's API table has a layout that the hook does not know");
  }
  if (core->load_agent_code_object == load_agent_code_object) return true;
  if (!child_prepare()) return cannot_start(strerror(errno));
  rewrites_release_all();
  /* Their handles ended with the earlier runtime. */
  free_own_readers(own_readers);
  own_readers = NULL;
  while (readers != NULL) free_reader(find_reader(readers->handle, true));

  runtime = *core;
  buffers_prepare(&runtime);
  core->get_extension_table = get_extension_table;
  core->get_major_extension_table = get_major_extension_table;
  core->reader_from_file = reader_from_file;
  core->reader_from_memory = reader_from_memory;
  core->reader_destroy = reader_destroy;
  core->load_code_object = load_code_object;
  core->load_agent_code_object = load_agent_code_object;
  core->load_program_code_object = load_program_code_object;
  core->executable_freeze = executable_freeze;
  core->executable_destroy = executable_destroy;
  return true;
}
