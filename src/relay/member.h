/*
 * The relay as a member of a fleet. One thread reads the stream, one publishes, one offers the
 * daemon the sources that meet the quorum, and one answers commands.
 */
#pragma once

#include "events/status.h"
#include "relay/shared.h"

/*
 * Joins the fleet if the settings name one. Call it before root is given up, so that root's files
 * can be read, and again after each reload.
 */
void member_load(struct relay *relay);

/* Starts the threads, unless they run or there is no fleet. */
void member_start(struct relay *relay);

/* With the lock held: one of the daemon's events. */
void member_take_event(const json_t *event);

/* With the lock held. */
struct fleet_link member_link(void);
