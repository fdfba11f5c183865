#include "console/http/site.h"

#include "base/embed.h"
#include "console/access/audit.h"
#include "console/access/sessions.h"
#include "console/http/gate.h"
#include "console/http/metrics.h"
#include "server/page.h"

#define SIGN_IN_PATH "/signin"
#define COMPLAINT_MARK "<!--complaint-->"
#define MOST_FORM_BYTES 4096

EMBED_FILE(sign_in_html, SIGN_IN_PAGE);

static struct error *answer_html(struct call *call, int status, const char *html,
                                 const char *policy)
{
    struct error *error =
        call_answer_bytes(call, status, "text/html; charset=utf-8", html, strlen(html));
    char whole[1024];
    snprintf(whole, sizeof(whole), "%s; connect-src 'self'; frame-ancestors 'none'", policy);
    evhttp_add_header(&call->reply->headers, "Content-Security-Policy", whole);
    return error;
}

static struct error *answer_sign_in(struct call *call, int status, const char *complaint)
{
    const char *mark = strstr(sign_in_html, COMPLAINT_MARK);
    SCOPED(buffer) struct buffer html = {0};
    buffer_append(&html, sign_in_html, mark - sign_in_html);
    if (complaint)
        buffer_printf(&html, "<p role=\"alert\">%s</p>", complaint);
    buffer_text(&html, mark + strlen(COMPLAINT_MARK));
    return answer_html(call, status, buffer_string(&html),
                       "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                       "form-action 'self'; base-uri 'none'");
}

static struct error *show_sign_in(struct call *call)
{
    return answer_sign_in(call, HTTP_OK, NULL);
}

/** Signing in happens at the page's own address, so that a link's #fragment outlasts it. */
static struct error *show_page(struct call *call)
{
    struct exchange *exchange = exchange_of(call);
    struct error *error = gate_identify(exchange);
    if (error)
        return error;
    if (!exchange->identity.token)
        return show_sign_in(call);
    return call->reply->status
               ? NULL
               : gate_authorize(exchange) ?: answer_html(call, HTTP_OK, page_html(), page_policy());
}

static struct error *read_form(struct exchange *exchange)
{
    SCOPED(buffer) struct buffer target = {0};
    SCOPED(request) struct request *form = NULL;
    buffer_printf(&target, "?%.*s", MOST_FORM_BYTES, exchange->call.bytes);
    struct error *error = request_parse(buffer_string(&target), &form);
    if (error)
        return error;
    const char *pasted = form->token ?: "";
    pasted += strspn(pasted, " \t");
    free(exchange->bearer);
    exchange->bearer = strndup(pasted, strcspn(pasted, " \t\r\n"));
    return exchange->bearer ? NULL : error_no_memory();
}

static struct error *sign_in(struct call *call)
{
    struct exchange *exchange = exchange_of(call);
    struct error *error = read_form(exchange) ?: gate_identify(exchange);
    if (error)
        return error;
    if (call->reply->status == STATUS_TOO_MANY)
        return answer_sign_in(call, STATUS_TOO_MANY, "Too many attempts. Wait a moment.");
    if ((error = audit_begin(call, "session.create")))
        return error;
    if (!exchange->identity.token)
        return answer_sign_in(call, STATUS_UNAUTHORIZED,
                              "That token is unknown, expired or revoked.");
    if (call->caller.role > TOKEN_ADMIN)
        return answer_sign_in(call, STATUS_FORBIDDEN,
                              "That token is for agents. Use one of a viewer, operator or admin.");
    call->reply->status = STATUS_SEE_OTHER;
    const char *path = call->query->route;
    evhttp_add_header(&call->reply->headers, "Location", strcmp(path, SIGN_IN_PATH) ? path : "/");
    return session_begin(call);
}

static struct error *check_health(struct call *call)
{
    SCOPED(json_t) json_t *row = NULL;
    return db_row(call->db, &row, "SELECT id FROM tokens LIMIT 1", "")
               ?: call_answer_bytes(call, HTTP_OK, "text/plain; charset=utf-8", "ok\n", 3);
}

// clang-format off
#define PAGE(path) {"GET", path, .handle = show_page}, {"POST", path, .handle = sign_in}
// clang-format on

const struct endpoint site_endpoints[] = {
    {"GET", "/healthz", .handle = check_health},
    {"GET", "/metrics", TOKEN_VIEWER, .handle = handle_metrics},
    {"GET", SIGN_IN_PATH, .handle = show_sign_in},
    {"POST", SIGN_IN_PATH, .handle = sign_in},
    PAGE("/"),
    PAGE("/records/{id}/"),
    PAGE("/records/{id}"),
    PAGE("/nodes/{name}/history/"),
    PAGE("/nodes/{name}/history"),
    {0},
};

bool site_is_open(const struct endpoint *endpoint)
{
    return endpoint->handle == check_health || endpoint->handle == show_sign_in ||
           endpoint->handle == sign_in || endpoint->handle == show_page;
}
