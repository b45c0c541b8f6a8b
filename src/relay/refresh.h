/*
 * Keeps the feeds and the host names fresh, and gives the daemon the results. One thread has all
 * downloads; reading, parsing and looking up are jobs. So no list waits for another.
 */
#pragma once

/* A thread's function, which takes the struct relay and never ends. */
void *refresh_lists(void *context);
