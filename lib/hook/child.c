/*
 * Runs `hotswap rewrite - -o -`, without a shell. Its input and output are files in memory, not pipes, so a child that
 * dies or stalls can neither raise SIGPIPE in the program nor block it.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "hook.h"

enum { MAX_WORDS = 64, DEFAULT_TIMEOUT_SECONDS = 600, POLL_NANOSECONDS = 2000000 };

static const char *const DEFAULT_COMMAND[] = {"hotswap", "rewrite", "-", "-o", "-", "--cache", "--quiet"};

/* The words point into `environment`, or are the defaults. */
static const char *command[MAX_WORDS];
static size_t word_count;
/* The first variable is for A0 alone. Unlike an option, it reaches hotswap through any wrapper script. */
static char **environment;
static double timeout_seconds;

static const char *saved_value(const char *name) {
  size_t length = strlen(name);
  for (char **each = environment; *each != NULL; each++) {
    if (strncmp(*each, name, length) == 0 && (*each)[length] == '=') return *each + length + 1;
  }
  return "";
}

bool child_prepare(void) {
  for (char **each = environment; each != NULL && *each != NULL; each++) free(*each);
  free(environment);
  size_t count = 0;
  while (environ != NULL && environ[count] != NULL) count++;
  if ((environment = calloc(count + 2, sizeof *environment)) == NULL) return false;
  if ((environment[0] = strdup("HOTSWAP_REQUIRE_A0=1")) == NULL) return false;
  for (size_t from = 0, to = 1; from < count; from++) {
    /* A preloaded profiler is meant for the program, and may print into the object. */
    if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0) continue;
    if ((environment[to++] = strdup(environ[from])) == NULL) return false;
  }

  for (word_count = 0; word_count < MAX_WORDS; word_count++) {
    char name[40];
    snprintf(name, sizeof name, "HOTSWAP_HOOK_ARG%zu", word_count);
    if (*(command[word_count] = saved_value(name)) == '\0') break;
  }
  /* A command that is cut short might lose its recipe. */
  if (word_count == MAX_WORDS) {
    errno = E2BIG;
    return false;
  }
  if (word_count == 0) {
    memcpy(command, DEFAULT_COMMAND, sizeof DEFAULT_COMMAND);
    word_count = sizeof DEFAULT_COMMAND / sizeof *DEFAULT_COMMAND;
  }
  long seconds = atol(saved_value("HOTSWAP_HOOK_TIMEOUT"));
  timeout_seconds = seconds > 0 ? (double)seconds : DEFAULT_TIMEOUT_SECONDS;
  return true;
}

size_t elf_extent(const unsigned char *image, size_t limit) {
  Elf64_Ehdr header;
  if (limit < sizeof header || memcmp(image, ELFMAG, SELFMAG) != 0 || image[EI_CLASS] != ELFCLASS64) return 0;
  memcpy(&header, image, sizeof header);
  size_t table_size = header.e_shnum * sizeof(Elf64_Shdr);
  if (header.e_shoff > limit || table_size > limit - header.e_shoff) return 0;
  size_t extent = header.e_shoff + table_size;
  for (size_t n = 0; n < header.e_shnum; n++) {
    Elf64_Shdr section;
    memcpy(&section, image + header.e_shoff + n * sizeof section, sizeof section);
    if (section.sh_type == SHT_NOBITS) continue;
    if (section.sh_offset > limit || section.sh_size > limit - section.sh_offset) return 0;
    if (section.sh_offset + section.sh_size > extent) extent = section.sh_offset + section.sh_size;
  }
  return extent;
}

/* Above the standard streams even if the program has closed them, or one dup2 would undo the other. */
static int memory_file(void) {
  int first = memfd_create("hotswap", MFD_CLOEXEC);
  if (first < 0 || first > STDERR_FILENO) return first;
  int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  return moved;
}

static bool write_whole(int file, struct bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t count = pwrite(file, bytes.data + done, bytes.size - done, (off_t)done);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += (size_t)count;
  }
  return true;
}

static struct bytes read_whole(int file) {
  struct stat info;
  unsigned char *data = fstat(file, &info) == 0 ? malloc((size_t)info.st_size + 1) : NULL;
  size_t done = 0;
  while (data != NULL && done < (size_t)info.st_size) {
    ssize_t count = pread(file, data + done, (size_t)info.st_size - done, (off_t)done);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) done += (size_t)count;
  }
  return (struct bytes){data, done};
}

/* Gives an errno, or 0. */
static int start(pid_t *child, int input, int output, enum need need) {
  const char *words[MAX_WORDS + 3] = {NULL};
  memcpy(words, command, word_count * sizeof *words);
  char **variables = need != NEEDS_RECIPE && !allows_unpatched ? environment : environment + 1;
  if (need == NEEDS_STRICT) {
    words[word_count] = "--to";
    words[word_count + 1] = "gfx1250-strict";
  }
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) return error;
  if ((error = posix_spawnattr_init(&attributes)) == 0) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (error == 0) error = posix_spawnp(child, words[0], &actions, &attributes, (char *const *)words, variables);
    posix_spawnattr_destroy(&attributes);
  }
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/*
 * False after a complaint. A program that ignores SIGCHLD or reaps all children leaves no status to read; then the
 * output decides, as hotswap writes none before it has verified it.
 */
static bool succeeds(pid_t child) {
  int status = 0;
  for (double deadline = now() + timeout_seconds; waitpid(child, &status, WNOHANG) == 0;) {
    if (now() > deadline) {
      kill(child, SIGKILL);
      while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
      complain("%s gave no answer in %.0f s, and was killed", command[0], timeout_seconds);
      return false;
    }
    nanosleep(&(struct timespec){0, POLL_NANOSECONDS}, NULL);
  }
  if (WIFSIGNALED(status)) complain("%s crashed: %s", command[0], strsignal(WTERMSIG(status)));
  else if (WEXITSTATUS(status) == 1) complain("hotswap refused a code object");
  else if (WEXITSTATUS(status) != 0) complain("%s failed with exit status %d", command[0], WEXITSTATUS(status));
  return status == 0;
}

struct bytes child_rewrite(struct bytes source, enum need need) {
  struct bytes result = {NULL, 0};
  int input = memory_file();
  int output = input < 0 ? -1 : memory_file();
  pid_t child;
  int error = output >= 0 && write_whole(input, source) ? start(&child, input, output, need) : errno;
  if (error != 0) {
    complain("cannot run %s: %s", command[0], strerror(error));
  } else if (succeeds(child)) {
    result = read_whole(output);
    if (result.data == NULL || elf_extent(result.data, result.size) == 0) {
      complain("%s gave no whole code object", command[0]);
      free((void *)result.data);
      result = (struct bytes){NULL, 0};
    }
  }
  if (input >= 0) close(input);
  if (output >= 0) close(output);
  return result;
}
