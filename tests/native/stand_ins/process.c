// SPDX-License-Identifier: GPL-2.0-or-later
/* Each process's link to the test, its privileges, and what the sanitizers do in it. */
#include "stand_in.h"

#include "kernel/capability.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

STAND_IN(capability_is_held);
REAL(capability_is_held);

int __lsan_is_turned_off(void);
void __asan_set_error_report_callback(void (*callback)(const char *report)) __attribute__((weak));

/* Well above the descriptors that a child is started with. */
#define FIRST_FREE_FD 100

static int events = -1;
static bool is_child;

char *stand_in_path(const char *name)
{
    const char *directory = getenv("STAND_IN_DIRECTORY");

    if (!directory)
        g_error("this tlshd is for tests/native, which sets STAND_IN_DIRECTORY");
    return g_build_filename(directory, name, NULL);
}

bool stand_in_is_child(void)
{
    return is_child;
}

GString *event_new(const char *kind)
{
    return g_string_append_c(g_string_new(kind), '\0');
}

void event_add(GString *event, const char *name, const char *format, ...)
{
    va_list args;

    g_string_append_printf(event, "%s=", name);
    va_start(args, format);
    g_string_append_vprintf(event, format, args);
    va_end(args);
    g_string_append_c(event, '\0');
}

void event_send(GString *event, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
    struct iovec bytes = { event->str, event->len };
    struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };

    if (fd >= 0) {
        struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };

        memcpy(mempcpy(control, &header, sizeof(header)), &fd, sizeof(fd));
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
    }
    sendmsg(events, &message, MSG_NOSIGNAL);
    g_string_free(event, true);
}

/* A sandboxed child has no standard error. */
static void report_memory_error(const char *report)
{
    GString *event = event_new("fault");

    event_add(event, "text", "%s", report);
    event_send(event, -1);
}

/* The leak check traces its own process, which a child's seccomp filter forbids. */
int __lsan_is_turned_off(void)
{
    return is_child;
}

/* ASan asks for the signal stack before each exit(), and aborts if the seccomp filter refuses. */
int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    int result = (int)syscall(SYS_sigaltstack, stack, old);

    if (result == 0 || stack || !old)
        return result;
    *old = (stack_t){ .ss_flags = SS_DISABLE };
    return 0;
}

__attribute__((constructor)) static void connect_to_test(void)
{
    g_autofree char *path = stand_in_path("events");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

    g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        g_error("cannot connect to %s", path);
    events = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    close(fd);

    is_child = getenv("STAND_IN_IS_CHILD") != NULL;
    setenv("STAND_IN_IS_CHILD", "1", true);
    if (__asan_set_error_report_callback)
        __asan_set_error_report_callback(report_memory_error);
}

bool stand_in_capability_is_held(unsigned capability)
{
    return capability == CAP_NET_ADMIN || real_capability_is_held(capability);
}
