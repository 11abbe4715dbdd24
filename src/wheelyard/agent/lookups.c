/* A library that notes each path that a program opens or asks about. lookups.py preloads it into the preprocessor.

   A note is a letter, a path and a zero byte: `r` for a file that was opened to read, `s` for a path that was found
   in any other way, and `m` for one that is missing. The functions are declared here, since the C library's own
   headers rename them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

enum { ACCESS_MODE = 3, READ_ONLY = 0 };

static void note(char kind, const char *path, int result) {
    int error = errno;
    const char *descriptor = getenv("WHEELYARD_NOTES");
    if (result < 0) kind = error == ENOENT || error == ENOTDIR ? 'm' : 's';
    struct iovec parts[] = {{&kind, 1}, {(void *)path, strlen(path) + 1}};
    if (!descriptor || writev(atoi(descriptor), parts, 2) != (ssize_t)(1 + parts[1].iov_len)) abort();
    errno = error;
}

#define WATCH(name, parameters, arguments, is_noted, kind)  \
    int name parameters {                                   \
        static int(*real) parameters;                       \
        if (!real) real = dlsym(RTLD_NEXT, #name);          \
        int result = real arguments;                        \
        if (is_noted) note(kind, path, result);             \
        return result;                                      \
    }
#define WATCH_OPEN(name) \
    WATCH(name, (const char *path, int flags, int mode), (path, flags, mode), (flags & ACCESS_MODE) == READ_ONLY, 'r')
#define WATCH_STAT(name) WATCH(name, (const char *path, void *status), (path, status), 1, 's')
#define WATCH_OLD_STAT(name) WATCH(name, (int version, const char *path, void *status), (version, path, status), 1, 's')

WATCH_OPEN(open)
WATCH_OPEN(open64)
WATCH_STAT(stat)
WATCH_STAT(stat64)
WATCH_OLD_STAT(__xstat)
WATCH_OLD_STAT(__xstat64)
