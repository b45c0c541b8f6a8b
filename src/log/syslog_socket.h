/*
 * Sends lines to the local syslog daemon, in the form that syslog(3) gives them.
 *
 * Not by syslog(3) itself: in musl it holds a lock that fork() takes too, so a stalled syslog
 * daemon would stop every load of the ruleset.
 */
#pragma once

/* Connects now, while the daemon is root. If that fails, each line tries again. */
void syslog_socket_open(void);

/*
 * For one thread only. It waits while the reader's queue is full. With no reader, the line is lost.
 * @priority is a facility and a level, as for syslog(3).
 */
void syslog_socket_send(int priority, const char *line);
