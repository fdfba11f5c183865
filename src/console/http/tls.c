#include "console/http/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include "base/clock.h"

static struct {
    struct console *console;
    const char *certificate_file, *key_file;
    SSL_CTX *context;
    uint64_t stamp; // of the files as they were last read
} tls;

static uint64_t stamp_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return nanoseconds_of(status.st_ctim) + status.st_ino + status.st_size;
}

static uint64_t stamp_of_files(void)
{
    return stamp_of(tls.certificate_file) + stamp_of(tls.key_file);
}

static struct error *refusal(const char *path, const char *remedy)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return error_os(ERR_GET_REASON(code), "cannot read '%s'", path);
    return error_new(ERROR_FAILED, "cannot use '%s': %s; %s", path,
                     ERR_reason_error_string(code) ?: "it is not valid", remedy);
}

static struct error *configure(SSL_CTX *context)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS); // most connections only wait
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); // or it would ask at the terminal
    if (SSL_CTX_use_certificate_chain_file(context, tls.certificate_file) != 1)
        return refusal(tls.certificate_file, "give --tls-cert a certificate and its chain, as PEM");
    if (SSL_CTX_use_PrivateKey_file(context, tls.key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refusal(tls.key_file,
                       "give --tls-key the certificate's key, as PEM without a passphrase");
    return NULL;
}

static struct error *read_files(void)
{
    tls.stamp = stamp_of_files();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    struct error *error = context ? configure(context) : error_no_memory();
    SSL_CTX_free(error ? context : tls.context);
    if (!error)
        tls.context = context;
    return error;
}

struct error *tls_open(struct console *console, const char *certificate_file, const char *key_file)
{
    tls.console = console;
    tls.certificate_file = certificate_file;
    tls.key_file = key_file;
    return read_files();
}

struct bufferevent *tls_accept(struct event_base *loop)
{
    SCOPED(error) struct error *error = stamp_of_files() == tls.stamp ? NULL : read_files();
    if (error)
        tls.console->say("the former certificate stays in use: %s", error->message);
    SSL *session = SSL_new(tls.context);
    return session ? bufferevent_openssl_socket_new(loop, -1, session, BUFFEREVENT_SSL_ACCEPTING,
                                                    BEV_OPT_CLOSE_ON_FREE)
                   : NULL;
}
