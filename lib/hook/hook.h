/*
 * What the parts of the load hook share. hook.c meets the runtime, rewrites.c keeps results, child.c runs hotswap, and
 * buffers.c reads back what passes have stored.
 */
#ifndef HOTSWAP_HOOK_H
#define HOTSWAP_HOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
  const unsigned char *data;
  size_t size;
};

/* What an agent asks of the code that it gets. */
enum need {
  NEEDS_NOTHING,
  /* Whatever the recipe makes: the agent is no A0, and the recipe is for it or the hook is forced. */
  NEEDS_RECIPE,
  NEEDS_A0,
  NEEDS_STRICT,
};

/* Whether the user lets code with errata run on A0. Set once, before the first load. */
extern bool allows_unpatched;

/* One line on standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reads the command and its environment now, since the program may change them later from any thread. Sets errno. */
bool child_prepare(void);
/* What `hotswap rewrite` makes of an object, from malloc. After a complaint, `data` is NULL. */
struct bytes child_rewrite(struct bytes source, enum need need);

/* How far an ELF64 file in memory extends, by its tables. 0 if it is none, or if they lie beyond `limit`. */
size_t elf_extent(const unsigned char *image, size_t limit);

/*
 * The rewrite of `source`, which stays valid until the executable is released. All who ask for the same bytes share
 * one run of hotswap. `data` is NULL after a complaint, and `source.data` if the object needs no change.
 */
struct bytes rewrites_hold(uint64_t executable, struct bytes source, enum need need);
/* Takes an executable's holds out of the books, before its handle can be given to another. */
struct hold *rewrites_detach(uint64_t executable);
void rewrites_reattach(struct hold *holds);
void rewrites_release(struct hold *holds);
void rewrites_release_all(void);

struct core_table;
/* `runtime` has the runtime's own entries. */
void buffers_prepare(const struct core_table *runtime);
/*
 * Call when an object has been loaded. `loaded` is its handle, or 0 if it is the executable's last and has none.
 * `image.data` is NULL if its bytes were not seen. Both are false, after a complaint, if buffers would be lost unnoticed.
 */
bool buffers_note(uint64_t executable, uint64_t loaded, struct bytes image);
bool buffers_freeze(uint64_t executable);
/* Saves the buffers of an executable, or with 0 of all, and forgets them. */
void buffers_save(uint64_t executable);

#endif
