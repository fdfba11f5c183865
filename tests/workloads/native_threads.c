// Threads that take the GIL as gloo's and autograd's do: each time with a new thread state.
#include <pthread.h>

int PyGILState_Ensure(void);
void PyGILState_Release(int state);
void start_threads(void);

static void *come_and_go(void *unused)
{
    for (;;)
        PyGILState_Release(PyGILState_Ensure());
    return unused;
}

void start_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, come_and_go, NULL);
}
