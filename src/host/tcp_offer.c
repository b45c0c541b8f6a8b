#include "host/tcp_offer.h"

#include "base/util.h"
#include "host/sysctl.h"

#define USUAL_BUFFER_BYTES (6 << 20)

static int64_t setting(const char *name, int64_t usual)
{
	int64_t value;

	return sysctl_read(name, &value) ? usual : value;
}

struct tcp_offer tcp_offer_read(void)
{
	int64_t buffer_bytes = MAX(setting("net.ipv4.tcp_rmem", USUAL_BUFFER_BYTES),
	                           setting("net.core.rmem_max", 0));
	struct tcp_offer offer = { .timestamps = setting("net.ipv4.tcp_timestamps", 1),
		                   .sack = setting("net.ipv4.tcp_sack", 1),
		                   .window_scaling = setting("net.ipv4.tcp_window_scaling", 1) };

	while (buffer_bytes >> offer.window_shift > UINT16_MAX &&
	       offer.window_shift < TCP_MAX_WINDOW_SHIFT)
		offer.window_shift++;
	return offer;
}
