/* A driver whose cuStreamSynchronize waits in C for a thread that runs the queued host function. */
#include <pthread.h>

static void (*queued)(void *);
static void *queued_data;

static void *run(void *unused) { queued(queued_data); return 0; }

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
    queued = function, queued_data = data;
    return 0;
}

int cuStreamSynchronize(void *stream) {
    pthread_t thread;
    return pthread_create(&thread, 0, run, 0) || pthread_join(thread, 0);
}
