// Prints, as JSON, the metadata and the symbols that AMD's comgr reads from each code object named.
#include <amd_comgr.h>
#include <stdio.h>
#include <stdlib.h>

#define OK(call) \
  if ((call) != AMD_COMGR_STATUS_SUCCESS) fprintf(stderr, "failed: %s\n", #call), exit(1)

static char bytes[1 << 24], text[1 << 12];
static void print_node(amd_comgr_metadata_node_t node);

static amd_comgr_status_t print_entry(amd_comgr_metadata_node_t key, amd_comgr_metadata_node_t value, void *count) {
  if ((*(int *)count)++) putchar(',');
  print_node(key);
  putchar(':');
  print_node(value);
  return AMD_COMGR_STATUS_SUCCESS;
}

static void print_node(amd_comgr_metadata_node_t node) {
  amd_comgr_metadata_kind_t kind;
  size_t size = sizeof text;
  int count = 0;
  OK(amd_comgr_get_metadata_kind(node, &kind));
  if (kind == AMD_COMGR_METADATA_KIND_MAP) {
    putchar('{');
    OK(amd_comgr_iterate_map_metadata(node, print_entry, &count));
    putchar('}');
  } else if (kind == AMD_COMGR_METADATA_KIND_LIST) {
    OK(amd_comgr_get_metadata_list_size(node, &size));
    putchar('[');
    for (size_t n = 0; n < size; n++) {
      amd_comgr_metadata_node_t item;
      OK(amd_comgr_index_list_metadata(node, n, &item));
      if (n) putchar(',');
      print_node(item);
    }
    putchar(']');
  } else {
    OK(amd_comgr_get_metadata_string(node, &size, NULL));
    OK(amd_comgr_get_metadata_string(node, &size, text));
    printf("\"%s\"", text);
  }
}

static amd_comgr_status_t print_symbol(amd_comgr_symbol_t symbol, void *count) {
  unsigned long address, size;
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_NAME, text));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_VALUE, &address));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_SIZE, &size));
  printf("%s\"%s\":{\"address\":%lu,\"size\":%lu}", (*(int *)count)++ ? "," : "", text, address, size);
  return AMD_COMGR_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  for (int n = 1; n < argc; n++) {
    amd_comgr_data_t data;
    amd_comgr_metadata_node_t metadata;
    int count = 0;
    OK(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
    OK(amd_comgr_set_data(data, fread(bytes, 1, sizeof bytes, fopen(argv[n], "rb")), bytes));
    OK(amd_comgr_get_data_metadata(data, &metadata));
    printf("{\"metadata\":");
    print_node(metadata);
    printf(",\"symbols\":{");
    OK(amd_comgr_iterate_symbols(data, print_symbol, &count));
    puts("}}");
  }
}
