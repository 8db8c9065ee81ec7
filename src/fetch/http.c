// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up a transfer within its limits, and collects the body. */
#include "fetch/http.h"

#include "base/file.h"

#include <curl/curl.h>

#define CONNECT_TIMEOUT_S 10L
#define MAX_REDIRECTS 5L
/* A transfer that stays below this rate for this long has stalled. */
#define STALL_BYTES_PER_S 100L
#define STALL_S 30L

#define HTTP_OK 200
#define HTTP_NOT_MODIFIED 304

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)

typedef struct {
    GByteArray *bytes;
    size_t max_bytes;
    bool is_too_large;
} Download;

bool http_start(GError **error)
{
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (result != CURLE_OK)
        return fail(error, CAUSE_INTERNAL, "libcurl: %s", curl_easy_strerror(result));
    return true;
}

static size_t on_data(char *data, size_t unit, size_t count, void *owner)
{
    Download *download = owner;

    download->is_too_large = count > download->max_bytes - download->bytes->len;
    if (download->is_too_large)
        return 0;
    g_byte_array_append(download->bytes, (const uint8_t *)data, (unsigned)count);
    return count;
}

/* This holds for redirects too. */
static bool allow_only_http(CURL *curl)
{
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK;
#else
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS)) ==
           CURLE_OK;
#endif
}

static void set_options(CURL *curl, const HttpRequest *request, Download *download)
{
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tlshd-fetch/" TLSHD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_POSTREDIR, (long)CURL_REDIR_POST_ALL);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, request->timeout_s);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_S);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)request->max_bytes);
    curl_easy_setopt(curl, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, download);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(request->body));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(request->body, NULL));
    }
    if (request->unless_from) {
        curl_easy_setopt(curl, CURLOPT_TIMECONDITION, (long)CURL_TIMECOND_IFMODSINCE);
        curl_easy_setopt(curl, CURLOPT_TIMEVALUE_LARGE, (curl_off_t)request->unless_from);
    }
}

bool http_fetch(const HttpRequest *request, HttpResponse *response, GError **error)
{
    g_autoptr(GString) url = g_string_new(request->url);
    g_autofree char *type =
        request->body ? g_strconcat("Content-Type: ", request->content_type, NULL) : NULL;
    g_autoptr(HeaderList) headers = type ? curl_slist_append(NULL, type) : NULL;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Download download = { bytes, request->max_bytes, false };
    char reason[CURL_ERROR_SIZE] = "";
    g_autoptr(CURL) curl = curl_easy_init();
    long status = 0, is_unchanged = 0;
    curl_off_t modified = -1;
    CURLcode result;

    /* Microsoft's CAs put the CA's name into the URL, blanks and all. */
    g_string_replace(url, " ", "%20", 0);
    if (!curl || !allow_only_http(curl) ||
        curl_easy_setopt(curl, CURLOPT_URL, url->str) != CURLE_OK)
        return fail(error, CAUSE_INTERNAL, "libcurl cannot start the request");
    set_options(curl, request, &download);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);

    result = curl_easy_perform(curl);
    if (download.is_too_large || result == CURLE_FILESIZE_EXCEEDED)
        return fail(error, CAUSE_PROTOCOL_ERROR, "the answer is larger than the limit of %zu KiB",
                    request->max_bytes / KIB);
    if (result != CURLE_OK)
        return fail(error, CAUSE_PEER_CLOSED, "%s", *reason ? reason : curl_easy_strerror(result));
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_CONDITION_UNMET, &is_unchanged);
    curl_easy_getinfo(curl, CURLINFO_FILETIME_T, &modified);
    if (request->unless_from && is_unchanged &&
        (status == HTTP_OK || status == HTTP_NOT_MODIFIED)) {
        *response = (HttpResponse){ NULL, request->unless_from };
        return true;
    }
    if (status != HTTP_OK)
        return fail(error, CAUSE_PROTOCOL_ERROR, "the server answers with HTTP status %ld", status);
    *response =
        (HttpResponse){ g_byte_array_free_to_bytes(g_steal_pointer(&bytes)), MAX(modified, 0) };
    return true;
}
