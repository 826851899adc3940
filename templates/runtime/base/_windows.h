/* The first half of _os.h, for Windows. Paths are UTF-8, as Python encodes them there.
 *
 * windows.h has hundreds of names that a library's headers may have too, so this declares its functions by other names.
 */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CG_DRIVER_FILE "nvcuda.dll"
#define CG_EXPORTED __declspec(dllexport)

#define CG_OF_WINDOWS(result, name, ...) result cg_##name(__VA_ARGS__) __asm__(#name)
CG_OF_WINDOWS(void *, LoadLibraryExW, const wchar_t *, void *, unsigned);
CG_OF_WINDOWS(int, GetModuleHandleExW, unsigned, const void *, void **);
CG_OF_WINDOWS(void *, GetProcAddress, void *, const char *);
CG_OF_WINDOWS(unsigned, GetLastError, void);
CG_OF_WINDOWS(int, MultiByteToWideChar, unsigned, unsigned, const char *, int, wchar_t *, int);

enum {
    CG_LONGEST_PATH = 4096, CG_UTF8 = 65001,
    CG_LOOK_BESIDE_IT = 0x100, CG_LOOK_IN_TRUSTED_FOLDERS = 0x1000, /* so never in the current one */
    CG_NEVER_UNLOAD = 1, CG_WITHOUT_REFERENCE = 2, CG_BY_ADDRESS = 4,
};

/* Room for the text that cg_loader_error gives. */
static inline char *cg_last_failure(void) {
    static CG_THREAD_LOCAL char text[512];
    return text;
}

static inline wchar_t *cg_widened(const char *path, wchar_t *wide) {
    if (!cg_MultiByteToWideChar(CG_UTF8, 0, path, -1, wide, CG_LONGEST_PATH)) *wide = 0;
    return wide;
}
#define CG_WIDE(path) cg_widened(path, (wchar_t[CG_LONGEST_PATH]){0})

static inline _Bool cg_is_path(const char *place) { return strpbrk(place, "/\\") != NULL; }

static inline void *cg_loaded_library(const char *name) {
    void *library = NULL;
    return cg_GetModuleHandleExW(CG_NEVER_UNLOAD, CG_WIDE(name), &library) ? library : NULL;
}

static inline void *cg_open_library(const char *place) {
    unsigned folders = CG_LOOK_IN_TRUSTED_FOLDERS | (cg_is_path(place) ? CG_LOOK_BESIDE_IT : 0);
    void *library = cg_LoadLibraryExW(CG_WIDE(place), NULL, folders);
    if (library) return library;
    unsigned cause = cg_GetLastError();
    const char *meaning = cause == 126 ? ", as when it or a DLL that it needs is missing" : "";
    snprintf(cg_last_failure(), 512, "?%.400s: Windows error %u%s", place, cause, meaning);
    return NULL;
}

static inline void *cg_symbol_in(void *library, const char *name) { return cg_GetProcAddress(library, name); }

/* The text's first character says whether it is new. */
static inline const char *cg_loader_error(void) {
    char *text = cg_last_failure();
    return *text ? (*text = 0, text + 1) : NULL;
}

static inline _Bool cg_is_in_a_library(void *address) {
    void *library;
    return cg_GetModuleHandleExW(CG_BY_ADDRESS | CG_WITHOUT_REFERENCE, address, &library) != 0;
}
