/* Runs the administrator's command, with no shell and with a time limit. */
#pragma once

#include "base/error.h"

/*
 * It gets @json and a newline on standard input. Fails unless it ends in time, with status 0. No
 * process that it starts outlives its failure, the time limit or the calling thread. The caller
 * ignores SIGCHLD.
 */
int command_run_with(const char *command, const char *json, struct error *error);
