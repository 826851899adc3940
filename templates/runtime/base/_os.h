/* Every use that the runtime makes of the operating system. None of these functions needs the GIL.
 *
 * This file has them for Linux, and includes their twins for Windows.
 */
#ifndef CG_HAS_OS_FOR_ALL
#define CG_HAS_OS_FOR_ALL
#define CG_THREAD_LOCAL __thread

#ifdef _WIN32
#include "_windows.h"
#else
#include <dlfcn.h>

#define CG_DRIVER_FILE "libcuda.so.1"
#define CG_EXPORTED __attribute__((visibility("default")))

/* Null unless the process has loaded the library already. */
static inline void *cg_loaded_library(const char *soname) { return dlopen(soname, RTLD_NOW | RTLD_NOLOAD); }
static inline void *cg_open_library(const char *path_or_soname) { return dlopen(path_or_soname, RTLD_NOW); }
static inline void *cg_symbol_in(void *library, const char *name) { return dlsym(library, name); }

/* Why this thread last failed to open a library, or null. The cause is then forgotten. */
static inline const char *cg_loader_error(void) { return dlerror(); }

static inline _Bool cg_is_in_a_library(void *address) {
    Dl_info library;
    return dladdr(address, &library) != 0;
}
#endif
#endif

/* Only _core gets the rest, since these headers take names that a library's own may have too. */
#if defined(CG_IN_CORE) && !defined(CG_HAS_OS_FOR_CORE)
#define CG_HAS_OS_FOR_CORE
#ifdef _WIN32
#include "_windows_core.h"
#else
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { CG_LONGEST_PATH = 4096 };

static _Bool cg_is_path(const char *place) { return strchr(place, '/') != NULL; }

/* It lasts until this thread asks again. */
static const char *cg_path_of(void *library) {
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) ? "" : map->l_name;
}

/* Open each file that matches the pattern in the folder of `path`. False if one of them cannot be opened. */
static _Bool cg_open_libraries_beside(const char *path, const char *pattern) {
    char whole[3 * CG_LONGEST_PATH], *end = whole;
    const char *last_slash = strrchr(path, '/');
    for (; last_slash && path <= last_slash && end < whole + 2 * CG_LONGEST_PATH; path++)
        *end++ = '\\', *end++ = *path; /* escaped, since the folder's name is no pattern */
    snprintf(end, CG_LONGEST_PATH, "%s", pattern);
    glob_t found;
    _Bool are_open = 1;
    if (glob(whole, 0, NULL, &found)) return are_open;
    for (size_t index = 0; index < found.gl_pathc; index++) are_open = are_open && cg_open_library(found.gl_pathv[index]);
    globfree(&found);
    return are_open;
}

static _Bool cg_file_contains(const char *path, const char *text) {
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    void *content = fstat(file, &about) ? MAP_FAILED : mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (content == MAP_FAILED) return 0;
    _Bool is_found = memmem(content, about.st_size, text, strlen(text)) != NULL;
    munmap(content, about.st_size);
    return is_found;
}

static _Bool cg_is_unmapped(void *address) {
    return msync((char *)address - (uintptr_t)address % getpagesize(), 1, MS_ASYNC) && errno == ENOMEM;
}

static void cg_sleep(int64_t microseconds) { usleep(microseconds); }

#define CG_MICROSECONDS_ON(clock) \
    ({ struct timespec time; clock_gettime(clock, &time); time.tv_sec * INT64_C(1000000) + time.tv_nsec / 1000; })
static int64_t cg_microseconds_since_1970(void) { return CG_MICROSECONDS_ON(CLOCK_REALTIME); }
static int64_t cg_coarse_microseconds(void) { return CG_MICROSECONDS_ON(CLOCK_MONOTONIC_COARSE); }
static int64_t cg_microseconds_of_this_thread(void) { return CG_MICROSECONDS_ON(CLOCK_THREAD_CPUTIME_ID); }

static int cg_process_id(void) { return getpid(); }
static void cg_run_in_forked_child(void (*function)(void)) { pthread_atfork(NULL, NULL, function); }
static void cg_write_line(int descriptor, const char *start, const char *middle, const char *end) {
    dprintf(descriptor, "%s%s%s\n", start, middle, end);
}
#endif
#endif
