// SPDX-License-Identifier: GPL-2.0-or-later
/* Which files are refused, and which changes are noticed. */
#include "../scratch.h"
#include "base/fd.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static char *scratch(const char *name, const char *content)
{
    char *path = g_build_filename(scratch_directory, name, NULL);

    if (content)
        g_assert_true(g_file_set_contents(path, content, -1, NULL));
    return path;
}

/* Stamps of a file that was written a moment ago always count as changed. */
static Stamps *settled_stamps(const char *path)
{
    for (;;) {
        g_autoptr(Stamps) stamps = stamps_new();

        stamps_add(stamps, path);
        if (!stamps_changed(stamps))
            return g_steal_pointer(&stamps);
        g_usleep(1000);
    }
}

static void assert_refused(const char *path, size_t limit, const char *why)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(GError) error = NULL;

    g_assert_null(file_read(path, limit, stamps, &error));
    g_assert_true(g_str_has_prefix(error->message, path));
    g_assert_nonnull(strstr(error->message, why));
}

static void test_refusals(void)
{
    g_autofree char *path = scratch("file", "12345");
    g_autofree char *fifo = scratch("fifo", NULL);
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) content = file_read(path, 5, stamps, NULL);

    g_assert_cmpstr((char *)content->data, ==, "12345");
    assert_refused(path, 4, "larger than the limit");
    assert_refused(scratch_directory, MIB, "is a directory");
    assert_refused(fifo, MIB, "No such file");
    g_assert_no_errno(mkfifo(fifo, 0600));
    assert_refused(fifo, MIB, "not a regular file");
}

static void test_swapped_link(void)
{
    g_autofree char *first = scratch("first", "a");
    g_autofree char *second = scratch("second", "a");
    g_autofree char *link = scratch("link", NULL);
    g_autoptr(Stamps) missing = settled_stamps(link);
    g_autoptr(Stamps) linked = NULL;

    g_assert_no_errno(symlink(first, link));
    g_assert_true(stamps_changed(missing));
    linked = settled_stamps(link);
    g_assert_no_errno(unlink(link));
    g_assert_no_errno(symlink(second, link));
    g_assert_true(stamps_changed(linked));
}

static bool reads_as_half_written(const char *path)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) content = file_read(path, MIB, stamps, NULL);

    g_assert_nonnull(content);
    return stamps_half_written(stamps);
}

static void test_open_writer(void)
{
    g_autofree char *path = scratch("growing", "half");
    AUTO_FD int writer = open(path, O_WRONLY | O_APPEND);

    g_assert_true(reads_as_half_written(path));
    fd_clear(&writer);
    g_assert_false(reads_as_half_written(path));
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/file/refusals", test_refusals);
    g_test_add_func("/file/swapped-link", test_swapped_link);
    g_test_add_func("/file/open-writer", test_open_writer);
    scratch_enter();
    status = g_test_run();
    scratch_leave();
    return status;
}
