/*
 * The part of the runtime's tool interface that the hook uses. hsa_api_trace.h declares it in C++ only, so this mirrors
 * its layout. The runtime only ever appends to these tables, and gives a table's size in `minor`.
 */
#ifndef HOTSWAP_API_TABLE_H
#define HOTSWAP_API_TABLE_H

#include <hsa/hsa.h>

/* Debian 12's ROCm 5.2 has version 1 of the core table, and later releases 2. These entries are the same in both. */
enum { FIRST_CORE_VERSION = 1, LAST_CORE_VERSION = 2 };

typedef void (*other_entry)(void);

struct table_version {
  uint32_t major, minor, step, reserved;
};

struct core_table {
  struct table_version version;
  other_entry entries_0_to_3[4];
  __typeof__(hsa_system_get_extension_table) *get_extension_table;
  other_entry entry_5;
  __typeof__(hsa_agent_get_info) *agent_get_info;
  other_entry entries_7_to_34[28];
  __typeof__(hsa_memory_copy) *memory_copy;
  other_entry entries_36_to_83[48];
  __typeof__(hsa_executable_destroy) *executable_destroy;
  __typeof__(hsa_executable_load_code_object) *load_code_object;
  __typeof__(hsa_executable_freeze) *executable_freeze;
  other_entry entries_87_to_97[11];
  __typeof__(hsa_system_get_major_extension_table) *get_major_extension_table;
  other_entry entries_99_to_114[16];
  __typeof__(hsa_code_object_reader_create_from_file) *reader_from_file;
  __typeof__(hsa_code_object_reader_create_from_memory) *reader_from_memory;
  __typeof__(hsa_code_object_reader_destroy) *reader_destroy;
  other_entry entry_118;
  __typeof__(hsa_executable_load_program_code_object) *load_program_code_object;
  __typeof__(hsa_executable_load_agent_code_object) *load_agent_code_object;
};

struct api_table {
  struct table_version version;
  struct core_table *core;
};

#endif
