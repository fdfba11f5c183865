// A native job that makes the NVTX calls which its arguments and then its input name, a word each:
//   +NAME push   -  pop   [NAME start   ]  end, on another thread   .NAME mark
//   @NAME use that domain, with registered strings   @  the default domain again
//   say:TEXT print it   crash   exit
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nvtxDomainHandle_t domain;
static nvtxRangeId_t started;

static nvtxEventAttributes_t named(const char *name)
{
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                        .message.ascii = name};
    if (domain) {
        attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes.message.registered = nvtxDomainRegisterStringA(domain, name);
    }
    return attributes;
}

static void *end_range(void *unused)
{
    nvtxDomainRangeEnd(domain, started);
    return unused;
}

static void obey(const char *word)
{
    nvtxEventAttributes_t attributes = named(word + 1);
    pthread_t thread;
    if (*word == '+')
        nvtxDomainRangePushEx(domain, &attributes);
    else if (*word == '-')
        nvtxDomainRangePop(domain);
    else if (*word == '[')
        started = nvtxDomainRangeStartEx(domain, &attributes);
    else if (*word == ']' && pthread_create(&thread, NULL, end_range, NULL) == 0)
        pthread_join(thread, NULL);
    else if (*word == '.')
        nvtxDomainMarkEx(domain, &attributes);
    else if (*word == '@')
        domain = word[1] ? nvtxDomainCreateA(word + 1) : NULL;
    else if (strncmp(word, "say:", 4) == 0)
        puts(word + 4);
    else if (strcmp(word, "crash") == 0)
        raise(SIGKILL);
    else
        exit(strcmp(word, "exit") != 0);
}

int main(int count, char **words)
{
    setlinebuf(stdout);
    for (int i = 1; i < count; i++)
        obey(words[i]);
    for (char word[64]; scanf("%63s", word) == 1;)
        obey(word);
    return 0;
}
