#include <math.h>

#include "runtime/runtime.h"

/* Short enough for Ctrl-C to feel instant; long enough that waiting for the GIL costs nothing. */
static const double POLL_SECONDS = 0.05;

/* A thread's first call allocates, so the compiler must not be able to make one early. */
__attribute__((noinline)) static const void *this_thread(void) {
    static _Thread_local char mark;
    const void *volatile address = &mark;
    return address;
}

void fm_context_open(fm_context *context, int n_jobs, double max_seconds, fm_listener listener, void *state) {
    *context = (fm_context){
        .n_jobs = n_jobs,
        .deadline = isinf(max_seconds) ? max_seconds : fm_seconds() + max_seconds,
        .listener = listener,
        .listener_state = state,
        .calling_thread = listener ? this_thread() : NULL,
        .caller_float_mode = fm_flush_denormals(),
    };
}

void fm_context_close(const fm_context *context) { fm_set_float_mode(context->caller_float_mode); }

static void tell_listener(fm_context *context) {
    fm_set_float_mode(context->caller_float_mode);
    if (context->listener(context->listener_state, context->progress)) context->cancelled = true;
    fm_flush_denormals();
}

fm_status fm_poll(fm_context *context) {
    if (context->listener && context->calling_thread == this_thread() && !context->cancelled) {
        double now = fm_seconds();
        if (now >= context->next_poll) {
            if (context->next_poll > 0) tell_listener(context);
            context->next_poll = now + POLL_SECONDS;
        }
    }
    return context->cancelled ? FM_CANCELLED : FM_OK;
}

bool fm_out_of_time(const fm_context *context) { return !isinf(context->deadline) && fm_seconds() > context->deadline; }

void fm_report_progress(fm_context *context, double progress) {
    if (progress > context->progress) context->progress = progress;
}
