// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes and seals a memfd, and maps one. */
#include "ipc/sealed.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

typedef struct {
    void *address;
    size_t size;
} Mapping;

int sealed_create(GBytes *bytes, GError **error)
{
    AUTO_FD int fd = memfd_create("tlshd-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);

    errno = fd < 0 ? errno : ENOMEM; /* A short write sets no errno. */
    if (fd < 0 || write(fd, data, size) != (ssize_t)size ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0) {
        cause_set_errno(error, errno, "cannot share the configuration with workers");
        return -1;
    }
    return fd_steal(&fd);
}

static void mapping_free(void *data)
{
    Mapping *mapping = data;

    munmap(mapping->address, mapping->size);
    g_free(mapping);
}

GBytes *sealed_map(int fd, GError **error)
{
    off_t size = lseek(fd, 0, SEEK_END);
    Mapping mapping = { MAP_FAILED, (size_t)size };

    if (size > 0)
        mapping.address = mmap(NULL, mapping.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping.address == MAP_FAILED) {
        cause_set_errno(error, errno, "cannot map the configuration");
        return NULL;
    }
    return g_bytes_new_with_free_func(mapping.address, mapping.size, mapping_free,
                                      g_memdup2(&mapping, sizeof(mapping)));
}
