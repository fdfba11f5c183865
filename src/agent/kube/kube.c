#include "agent/kube/kube.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "agent/kube/feed.h"
#include "agent/kube/pods.h"
#include "base/address.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/proc.h"
#include "base/words.h"

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define FIRST_PATIENCE (3 * SECOND)

struct subject {
    struct kube *kube;
    struct feed *feed;
    _Atomic bool has_answered;
    char *trouble;
};

struct kube {
    pthread_mutex_t lock;
    char *url, *token_file, *ca_file, *node;
    DIR *folder;
    struct subject of_pods, of_node;
    struct pods pods;
    json_t *labels;
    bool has_node;
};

/** NULL for none. */
static void set_trouble(void *context, const char *why)
{
    struct subject *subject = context;
    HOLD(&subject->kube->lock);
    free(subject->trouble);
    subject->trouble = why ? strdup(why) : NULL;
    subject->has_answered = true;
}

static struct kube *kube_of(void *subject)
{
    return ((struct subject *)subject)->kube;
}

static void begin_pods(void *subject)
{
    HOLD(&kube_of(subject)->lock);
    pods_begin_list(&kube_of(subject)->pods);
}

static void put_pod(void *subject, const json_t *object, bool is_deleted)
{
    HOLD(&kube_of(subject)->lock);
    pods_put(&kube_of(subject)->pods, object, is_deleted);
}

static void end_pods(void *subject)
{
    pthread_mutex_lock(&kube_of(subject)->lock);
    pods_end_list(&kube_of(subject)->pods);
    pthread_mutex_unlock(&kube_of(subject)->lock);
    set_trouble(subject, NULL);
}

static void begin_node(void *subject)
{
    kube_of(subject)->has_node = false;
}

static void check_node(void *subject)
{
    set_trouble(subject, kube_of(subject)->has_node
                             ? NULL
                             : "there is no node of this name; give --node as Kubernetes has it");
}

static void put_node(void *subject, const json_t *object, bool is_deleted)
{
    struct kube *kube = kube_of(subject);
    json_t *labels = labels_of(object);
    pthread_mutex_lock(&kube->lock);
    json_decref(kube->labels);
    kube->labels = labels;
    pthread_mutex_unlock(&kube->lock);
    kube->has_node = !is_deleted;
    check_node(subject);
}

static bool is_loopback(const char *url)
{
    char host[KUBE_NAME_SIZE];
    struct address address;
    return sscanf(url, "http://%253[^/]", host) == 1 && !strchr(host, '@') &&
           address_parse(host, &address) && host_is_loopback(address.host);
}

static struct error *find_server(const struct kube_options *options, struct kube *kube)
{
    const char *token_file = options->token_file, *ca_file = options->ca_file;
    SCOPED(buffer) struct buffer url = {0};
    if (strcmp(options->api, KUBE_IN_CLUSTER) == 0) {
        const char *host = getenv("KUBERNETES_SERVICE_HOST");
        if (!host)
            return error_new(ERROR_USAGE, "KUBERNETES_SERVICE_HOST is not set, so this is no pod; "
                                          "give --kube-api a URL");
        buffer_printf(&url, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                      getenv("KUBERNETES_SERVICE_PORT") ?: "443");
        token_file = token_file ?: ACCOUNT "/token";
        ca_file = ca_file ?: ACCOUNT "/ca.crt";
    } else if (starts_with(options->api, "https://") || is_loopback(options->api)) {
        buffer_text(&url, options->api);
        url.size -= url.size && url.data[url.size - 1] == '/';
    } else {
        return error_new(ERROR_USAGE, "--kube-api takes '" KUBE_IN_CLUSTER "', an https:// URL, "
                                      "or an http:// URL of this host's loopback");
    }
    const char *files[] = {token_file, ca_file};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return error_os(errno, "cannot read %s", files[i]);
    kube->url = strdup(buffer_string(&url));
    kube->node = strdup(options->node);
    kube->token_file = token_file ? strdup(token_file) : NULL;
    kube->ca_file = ca_file ? strdup(ca_file) : NULL;
    bool lacks_file = !token_file != !kube->token_file || !ca_file != !kube->ca_file;
    return url.failed || !kube->url || !kube->node || lacks_file ? error_no_memory() : NULL;
}

static struct error *open_folder(const char *data, struct kube *kube)
{
    SCOPED(buffer) struct buffer name = {0};
    buffer_printf(&name, "%s/pods", data);
    mkdir(data, S_IRWXU);
    mkdir(buffer_string(&name), S_IRWXU);
    SCOPED(memory) char *path = realpath(buffer_string(&name), NULL);
    if (!path || !(kube->folder = opendir(path)) || setenv(POD_FOLDER_VARIABLE, path, true) != 0)
        return error_os(errno, "cannot make %s", buffer_string(&name));
    kube->pods.folder = dirfd(kube->folder);
    for (const struct dirent *entry; (entry = readdir(kube->folder));)
        if (strchr(entry->d_name, '_'))
            unlinkat(kube->pods.folder, entry->d_name, 0);
    return NULL;
}

static struct error *start_feeds(struct kube *kube)
{
    struct feed_source pods = {kube->url, kube->token_file, kube->ca_file,
                               "pods",    "spec.nodeName",  kube->node};
    struct feed_source node = pods;
    node.resource = "nodes";
    node.field = "metadata.name";
    struct feed_listener to_pods = {begin_pods, put_pod, end_pods, set_trouble, &kube->of_pods};
    struct feed_listener to_node = {begin_node, put_node, check_node, set_trouble, &kube->of_node};
    kube->of_pods.kube = kube->of_node.kube = kube;
    return feed_start(&pods, &to_pods, &kube->of_pods.feed)
               ?: feed_start(&node, &to_node, &kube->of_node.feed);
}

struct error *kube_open(const struct kube_options *options, struct kube **out)
{
    *out = NULL;
    if (!options->api)
        return options->token_file || options->ca_file
                   ? error_new(ERROR_USAGE, "Kubernetes's token or CA was given; add --kube-api")
                   : NULL;
    SCOPED(kube) struct kube *kube = calloc(1, sizeof(*kube));
    if (!kube)
        return error_no_memory();
    pthread_mutex_init(&kube->lock, NULL);
    struct error *error =
        find_server(options, kube) ?: open_folder(options->data, kube) ?: start_feeds(kube);
    if (error)
        return error;
    int64_t deadline = clock_now() + FIRST_PATIENCE;
    while (!(kube->of_pods.has_answered && kube->of_node.has_answered) && clock_now() < deadline)
        clock_sleep(5 * MILLISECOND);
    *out = TAKE(kube);
    return NULL;
}

void kube_close(struct kube *kube)
{
    if (!kube)
        return;
    feed_cancel(kube->of_node.feed);
    feed_close(kube->of_pods.feed);
    feed_close(kube->of_node.feed);
    pods_free(&kube->pods);
    if (kube->folder)
        closedir(kube->folder);
    json_decref(kube->labels);
    free(kube->of_pods.trouble);
    free(kube->of_node.trouble);
    free(kube->url);
    free(kube->token_file);
    free(kube->ca_file);
    free(kube->node);
    free(kube);
}

bool kube_place_of(struct kube *kube, pid_t pid, struct kube_place *out)
{
    *out = (struct kube_place){0};
    SCOPED(memory) char *groups = proc_read(NULL, "/proc/%d/cgroup", pid);
    struct pod_cgroup group;
    bool is_in_pod = pod_cgroup_parse(groups ?: "", &group);
    snprintf(out->container, sizeof(out->container), "%.12s", group.container_id);
    if (!kube || !is_in_pod)
        return false;
    HOLD(&kube->lock);
    return pods_place(&kube->pods, &group, out);
}

json_t *kube_pods(struct kube *kube)
{
    size_t left_out;
    return kube_first_pods(kube, SIZE_MAX, &left_out);
}

json_t *kube_first_pods(struct kube *kube, size_t most, size_t *left_out)
{
    *left_out = 0;
    if (!kube)
        return json_array();
    HOLD(&kube->lock);
    pods_expire(&kube->pods, clock_now());
    *left_out = kube->pods.all.count - MIN(kube->pods.all.count, most);
    return pods_rows(&kube->pods, most);
}

json_t *kube_node_labels(struct kube *kube)
{
    if (!kube)
        return json_object();
    HOLD(&kube->lock);
    return json_deep_copy(kube->labels) ?: json_object();
}

char *kube_trouble(struct kube *kube)
{
    if (!kube)
        return NULL;
    HOLD(&kube->lock);
    const char *why = kube->of_pods.has_answered ? kube->of_pods.trouble ?: kube->of_node.trouble
                                                 : "no answer yet";
    if (!why && kube->pods.has_refused)
        why = "it lists too many unfinished pods here to name them all; delete some, and restart "
              "the agent";
    char *text = NULL;
    return why && asprintf(&text, "Kubernetes's API server: %s", why) >= 0 ? text : NULL;
}
