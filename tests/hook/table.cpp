// The table is the real header's, which is C++, so it judges the layout that the hook mirrors in C.
#define AMD_INTERNAL_BUILD
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>
#include <stdlib.h>

#include "stand_in.h"

static CoreApiTable core;
static HsaApiTable root;

void *reset_table(const entries *given, uint32_t core_version) {
  core = CoreApiTable();
  core.version = {core_version ? core_version : HSA_CORE_API_TABLE_MAJOR_VERSION, sizeof core, 0, 0};
#define SET_ENTRY(name) core.name##_fn = given->name##_fn;
  FOR_EACH_ENTRY(SET_ENTRY)
  root.version = {HSA_API_TABLE_MAJOR_VERSION, sizeof root, 0, 0};
  root.core_ = &core;
  return &root;
}

entries current_entries() {
#define GET_ENTRY(name) core.name##_fn,
  return {FOR_EACH_ENTRY(GET_ENTRY)};
}

void *start_tool(void *table) {
  char path[4096], *end = path;
  for (const char *at = getenv("HSA_TOOLS_LIB"); *at != '\0' && *at != ' '; at++) *end++ = *at == '\\' ? *++at : *at;
  *end = '\0';
  void *tool = dlopen(path, RTLD_LAZY);
  auto on_load = tool ? (bool (*)(void *, uint64_t, uint64_t, const char *const *))dlsym(tool, "OnLoad") : nullptr;
  if (!on_load) abort();
  on_load(table, 1, 0, nullptr);
  return tool;
}
