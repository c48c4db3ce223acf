#include "core/home.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The build says where `cmake --install` puts libraries: lib, lib64, or a folder for the architecture. */
#ifndef SB_LIBRARY_FROM_COMMAND
#define SB_LIBRARY_FROM_COMMAND "../lib"
#endif

/* The folder of the executable or shared library that holds this code, with links resolved. */
static bool own_folder(char folder[PATH_MAX]) {
    static const char anchor = 0;
    Dl_info info;
    struct link_map *object = NULL;
    bool in_library = dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0];
    if (!realpath(in_library ? object->l_name : "/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static bool resolve(const char *folder, const char *middle, const char *name, char found[PATH_MAX]) {
    char candidate[PATH_MAX];
    int length = snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, middle, name);
    return length < (int)sizeof candidate && realpath(candidate, found);
}

/* pip puts the command in PREFIX/bin and the package in PREFIX/lib/python3.N/site-packages. */
static bool resolve_in_site_packages(const char *folder, const char *lib, const char *name,
                                     char found[PATH_MAX]) {
    static const char *const sites[] = {"site-packages", "dist-packages"};
    char root[PATH_MAX];
    DIR *listing = resolve(folder, "..", lib, root) ? opendir(root) : NULL;
    if (!listing)
        return false;
    bool exists = false;
    for (const struct dirent *entry; !exists && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, "python3", strlen("python3")) != 0)
            continue;
        for (size_t i = 0; !exists && i < SB_COUNT_OF(sites); i++) {
            char middle[NAME_MAX + 32];
            snprintf(middle, sizeof middle, "%s/%s/samebits", entry->d_name, sites[i]);
            exists = resolve(root, middle, name, found);
        }
    }
    closedir(listing);
    return exists;
}

bool sb_find_installed(const char *name, char *path, size_t capacity) {
    char folder[PATH_MAX], found[PATH_MAX];
    if (!own_folder(folder))
        return false;
    /* "../samebits" serves the build tree and pip install --target. */
    bool exists = resolve(folder, ".", name, found) || resolve(folder, "../samebits", name, found) ||
                  resolve_in_site_packages(folder, "lib", name, found) ||
                  resolve_in_site_packages(folder, "lib64", name, found) ||
                  resolve(folder, SB_LIBRARY_FROM_COMMAND, name, found);
    return exists && (size_t)snprintf(path, capacity, "%s", found) < capacity;
}
