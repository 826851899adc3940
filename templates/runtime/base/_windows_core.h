/* The second half of _os.h, for Windows. */
#pragma once
#include <io.h>
#include <stdint.h>

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#define NOUSER
#include <windows.h>

static const char *cg_path_of(void *library) {
    static CG_THREAD_LOCAL char path[3 * CG_LONGEST_PATH];
    wchar_t wide[CG_LONGEST_PATH];
    int is_known = GetModuleFileNameW(library, wide, CG_LONGEST_PATH);
    return is_known && WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path, NULL, NULL) ? path : "";
}

static _Bool cg_open_libraries_beside(const char *path, const char *pattern) {
    char whole[4 * CG_LONGEST_PATH];
    int folder_length = strrchr(path, '\\') ? strrchr(path, '\\') + 1 - path : 0;
    snprintf(whole, sizeof whole, "%.*s%s", folder_length, path, pattern);
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(CG_WIDE(whole), &found);
    _Bool are_open = 1;
    if (search == INVALID_HANDLE_VALUE) return are_open;
    do {
        WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, whole + folder_length, CG_LONGEST_PATH, NULL, NULL);
        are_open = are_open && cg_open_library(whole);
    } while (FindNextFileW(search, &found));
    FindClose(search);
    return are_open;
}

static _Bool cg_file_contains(const char *path, const char *text) {
    HANDLE file = CreateFileW(CG_WIDE(path), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 0;
    LARGE_INTEGER size;
    HANDLE mapping = GetFileSizeEx(file, &size) ? CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL) : NULL;
    const char *content = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
    int64_t length = strlen(text);
    _Bool is_found = 0;
    for (int64_t at = 0; content && !is_found && at + length <= size.QuadPart; at++)
        is_found = content[at] == *text && !memcmp(content + at, text, length);
    if (content) UnmapViewOfFile(content);
    if (mapping) CloseHandle(mapping);
    CloseHandle(file);
    return is_found;
}

static _Bool cg_is_unmapped(void *address) {
    MEMORY_BASIC_INFORMATION about;
    return !VirtualQuery(address, &about, sizeof about) || about.State == MEM_FREE;
}

static void cg_sleep(int64_t microseconds) { Sleep((microseconds + 999) / 1000); }

static int64_t cg_microseconds_in(FILETIME time) { return ((int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) / 10; }

static int64_t cg_microseconds_since_1970(void) {
    FILETIME since_1601;
    GetSystemTimePreciseAsFileTime(&since_1601);
    return cg_microseconds_in(since_1601) - INT64_C(11644473600000000);
}

static int64_t cg_coarse_microseconds(void) { return GetTickCount64() * 1000; }

static int64_t cg_microseconds_of_this_thread(void) {
    FILETIME unused, in_kernel = {0}, in_program = {0};
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &in_kernel, &in_program);
    return cg_microseconds_in(in_kernel) + cg_microseconds_in(in_program);
}

static int cg_process_id(void) { return GetCurrentProcessId(); }
static void cg_run_in_forked_child(void (*function)(void)) {} /* there is no fork */
static void cg_write_line(int descriptor, const char *start, const char *middle, const char *end) {
    const char *parts[] = {start, middle, end, "\n"};
    for (int index = 0; index < 4; index++) _write(descriptor, parts[index], strlen(parts[index]));
}
