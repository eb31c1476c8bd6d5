/* The rewritten objects that executables are using. A program loads one object once for each GPU, and pays once. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "hook.h"

struct rewrite {
  struct rewrite *next;
  /* A copy, as the program may free or reuse its own. */
  struct bytes source;
  enum need need;
  size_t holders;
  /* Held while hotswap runs, and guards the two below. */
  pthread_mutex_t lock;
  bool is_done;
  /* Once done, `source` itself if nothing changed, or NULL after a failure. */
  struct bytes output;
};

struct hold {
  struct hold *next;
  uint64_t executable;
  struct rewrite *rewrite;
};

/* Guards both lists, and the counts of holders. */
static pthread_mutex_t books_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rewrite *all_rewrites;
static struct hold *all_holds;

static bool is_same(struct bytes a, struct bytes b) { return a.size == b.size && memcmp(a.data, b.data, a.size) == 0; }

static struct rewrite *find_or_add(struct bytes source, enum need need) {
  for (struct rewrite *each = all_rewrites; each != NULL; each = each->next) {
    if (each->need == need && is_same(each->source, source)) return each;
  }
  struct rewrite *rewrite = malloc(sizeof *rewrite + source.size);
  if (rewrite == NULL) return NULL;
  *rewrite = (struct rewrite){.next = all_rewrites, .need = need};
  rewrite->source = (struct bytes){memcpy(rewrite + 1, source.data, source.size), source.size};
  pthread_mutex_init(&rewrite->lock, NULL);
  return all_rewrites = rewrite;
}

static struct bytes output_of(struct rewrite *rewrite) {
  pthread_mutex_lock(&rewrite->lock);
  if (!rewrite->is_done) {
    rewrite->output = child_rewrite(rewrite->source, rewrite->need);
    if (rewrite->output.data != NULL && is_same(rewrite->output, rewrite->source)) {
      free((void *)rewrite->output.data);
      rewrite->output = rewrite->source;
    }
    rewrite->is_done = true;
  } else if (rewrite->output.data == NULL) {
    complain("this object could not be rewritten earlier");
  }
  pthread_mutex_unlock(&rewrite->lock);
  return rewrite->output;
}

struct bytes rewrites_hold(uint64_t executable, struct bytes source, enum need need) {
  struct hold *hold = malloc(sizeof *hold);
  pthread_mutex_lock(&books_lock);
  struct rewrite *rewrite = hold == NULL ? NULL : find_or_add(source, need);
  if (rewrite != NULL) {
    rewrite->holders++;
    *hold = (struct hold){all_holds, executable, rewrite};
    all_holds = hold;
  }
  pthread_mutex_unlock(&books_lock);
  if (rewrite == NULL) {
    free(hold);
    complain("there is not enough memory to rewrite an object of %zu bytes", source.size);
    return (struct bytes){NULL, 0};
  }
  struct bytes output = output_of(rewrite);
  return output.data == rewrite->source.data ? source : output;
}

struct hold *rewrites_detach(uint64_t executable) {
  struct hold *detached = NULL;
  pthread_mutex_lock(&books_lock);
  for (struct hold **link = &all_holds; *link != NULL;) {
    struct hold *hold = *link;
    if (hold->executable != executable) {
      link = &hold->next;
      continue;
    }
    *link = hold->next;
    hold->next = detached;
    detached = hold;
  }
  pthread_mutex_unlock(&books_lock);
  return detached;
}

void rewrites_reattach(struct hold *holds) {
  pthread_mutex_lock(&books_lock);
  for (struct hold *next; holds != NULL; holds = next) {
    next = holds->next;
    holds->next = all_holds;
    all_holds = holds;
  }
  pthread_mutex_unlock(&books_lock);
}

static void free_rewrite(struct rewrite *rewrite) {
  struct rewrite **link = &all_rewrites;
  while (*link != rewrite) link = &(*link)->next;
  *link = rewrite->next;
  if (rewrite->output.data != rewrite->source.data) free((void *)rewrite->output.data);
  pthread_mutex_destroy(&rewrite->lock);
  free(rewrite);
}

void rewrites_release(struct hold *holds) {
  pthread_mutex_lock(&books_lock);
  for (struct hold *next; holds != NULL; holds = next) {
    next = holds->next;
    if (--holds->rewrite->holders == 0) free_rewrite(holds->rewrite);
    free(holds);
  }
  pthread_mutex_unlock(&books_lock);
}

void rewrites_release_all(void) {
  struct hold *holds = all_holds;
  all_holds = NULL;
  rewrites_release(holds);
}
