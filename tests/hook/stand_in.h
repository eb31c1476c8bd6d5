/* The entries of the core table that the stand-in runtime fills, and that its program calls. */
#include <hsa/hsa.h>

#define FOR_EACH_ENTRY(DO)                      \
  DO(hsa_system_get_extension_table)            \
  DO(hsa_system_get_major_extension_table)      \
  DO(hsa_agent_get_info)                        \
  DO(hsa_code_object_reader_create_from_file)   \
  DO(hsa_code_object_reader_create_from_memory) \
  DO(hsa_code_object_reader_destroy)            \
  DO(hsa_executable_load_code_object)           \
  DO(hsa_executable_load_agent_code_object)     \
  DO(hsa_executable_load_program_code_object)   \
  DO(hsa_executable_destroy)                    \
  DO(hsa_executable_freeze)                     \
  DO(hsa_memory_copy)

#define DECLARE_ENTRY(name) __typeof__(name) *name##_fn;
struct entries {
  FOR_EACH_ENTRY(DECLARE_ENTRY)
};

#ifdef __cplusplus
extern "C" {
#endif
/* An `HsaApiTable` with these entries. A version of 0 stands for the header's own. */
void *reset_table(const struct entries *entries, uint32_t core_version);
struct entries current_entries(void);
/* As hsa_init does, for the one library that HSA_TOOLS_LIB names. Gives its handle. */
void *start_tool(void *table);
#ifdef __cplusplus
}
#endif
