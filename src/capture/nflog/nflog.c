/* The NFLOG back end: each worker reads a group of its own, which nft/nflog.nft feeds. */
#include <errno.h>
#include <libnetfilter_log/libnetfilter_log.h>
#include <linux/netfilter.h>
#include <stdlib.h>

#include "capture/capture.h"
#include "capture/gaps.h"
#include "capture/group.h"
#include "capture/nflog/dnat.h"
#include "sys/netlink.h"

/* The rules cut most packets shorter; this much is for long chains of IPv6 extension headers. */
#define COPY_BYTES 2048
#define DATAGRAM_BYTES 8192
#define DATAGRAMS_A_READ 16
#define SOCKET_BUFFER_BYTES (2 << 20)

/* By default the kernel holds packets for a whole second. Each wake-up costs as much as ten. */
#define FLUSH_HUNDREDTHS 3
#define FLUSH_PACKETS 64

struct reader {
	struct mnl_socket *socket;
	struct gaps gaps;
	struct mmsghdr headers[DATAGRAMS_A_READ];
	struct iovec vectors[DATAGRAMS_A_READ];
	_Alignas(struct nlmsghdr) char datagrams[DATAGRAMS_A_READ][DATAGRAM_BYTES];
};

struct nflog {
	unsigned count;
	struct reader readers[];
};

/* Only a refusal is answered. Anything else that waits is packets, from a left-over table. */
static int bind_with_flags(struct reader *reader, uint16_t group, bool unbatched, uint16_t flags)
{
	struct netlink_request buffer = { 0 };
	struct nlmsghdr *request =
		nflog_nlmsg_put_header(buffer.bytes, NFULNL_MSG_CONFIG, AF_UNSPEC, group);
	int status = netlink_open(&reader->socket, NETLINK_NETFILTER, 0);

	if (status)
		return status;
	netlink_set_buffer(mnl_socket_get_fd(reader->socket), SO_RCVBUF, SOCKET_BUFFER_BYTES);
	nflog_attr_put_cfg_cmd(request, NFULNL_CFG_CMD_BIND);
	nflog_attr_put_cfg_mode(request, NFULNL_COPY_PACKET, COPY_BYTES);
	mnl_attr_put_u32(request, NFULA_CFG_NLBUFSIZ, htobe32(DATAGRAM_BYTES / 2));
	mnl_attr_put_u32(request, NFULA_CFG_TIMEOUT, htobe32(FLUSH_HUNDREDTHS));
	mnl_attr_put_u32(request, NFULA_CFG_QTHRESH, htobe32(unbatched ? 1 : FLUSH_PACKETS));
	mnl_attr_put_u16(request, NFULA_CFG_FLAGS, htobe16(flags));
	group_lay_out(reader->headers, reader->vectors, DATAGRAMS_A_READ, reader->datagrams,
	              DATAGRAM_BYTES);
	return netlink_tell(reader->socket, request);
}

/* Conntrack entries come only from a kernel with CONFIG_NETFILTER_NETLINK_GLUE_CT. */
static int bind_group(struct reader *reader, uint16_t group, bool unbatched)
{
	int status = bind_with_flags(reader, group, unbatched,
	                             NFULNL_CFG_F_SEQ | NFULNL_CFG_F_CONNTRACK);

	if (status != -EOPNOTSUPP)
		return status;
	netlink_close(&reader->socket);
	return bind_with_flags(reader, group, unbatched, NFULNL_CFG_F_SEQ);
}

static void close_groups(void *self)
{
	struct nflog *nflog = self;

	for (unsigned i = 0; i < nflog->count; i++)
		netlink_close(&nflog->readers[i].socket);
	free(nflog);
}

static int open_groups(void **self, const struct capture_setup *setup, struct error *error)
{
	struct nflog *nflog = calloc(1, sizeof(*nflog) + setup->workers * sizeof(struct reader));

	if (!nflog)
		return error_system(error, -ENOMEM, "cannot read NFLOG");
	nflog->count = setup->workers;
	for (unsigned i = 0; i < nflog->count; i++) {
		unsigned group = setup->config->capture.group + i;
		int status = bind_group(&nflog->readers[i], group, setup->unbatched);

		if (!status)
			continue;
		close_groups(nflog);
		return group_explain(error, status, "NFLOG group", group,
		                     "CONFIG_NETFILTER_NETLINK_LOG");
	}
	*self = nflog;
	return 0;
}

static int fd_of(void *self, unsigned worker)
{
	return mnl_socket_get_fd(((struct nflog *)self)->readers[worker].socket);
}

static void note_sequence(struct reader *reader, uint32_t sequence, struct intake *intake)
{
	bool in_order = sequence == reader->gaps.next_number;
	uint32_t lost = gaps_note(&reader->gaps, sequence);

	if (!in_order)
		intake_lost(intake, COUNTER_kernel_dropped, lost);
}

/* The prefixes are those of nft/nflog.nft. */
static enum probe_path path_of(struct nlattr *const *fields)
{
	const char *prefix = netlink_string(fields[NFULA_PREFIX]);
	struct nfulnl_msg_packet_hdr header = { 0 };

	if (!strcmp(prefix, "open"))
		return PATH_OPEN;
	if (!strcmp(prefix, "listener"))
		return PATH_LISTENER;
	if (!strcmp(prefix, "reply"))
		return PATH_REPLY;
	if (!strcmp(prefix, "translated")) {
		netlink_value(fields[NFULA_PACKET_HDR], &header, sizeof(header));
		return header.hook == NF_INET_POST_ROUTING ? PATH_OUTER : PATH_INNER;
	}
	return netlink_be32(fields[NFULA_IFINDEX_OUTDEV]) ? PATH_ROUTED : PATH_CLOSED;
}

static void take_packet(struct reader *reader, const struct nlmsghdr *message,
                        struct intake *intake)
{
	struct nlattr *fields[NFULA_MAX + 1] = { NULL };

	if (message->nlmsg_type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET) ||
	    nflog_nlmsg_parse(message, fields) != MNL_CB_OK)
		return;
	if (fields[NFULA_SEQ])
		note_sequence(reader, netlink_be32(fields[NFULA_SEQ]), intake);
	if (!strcmp(netlink_string(fields[NFULA_PREFIX]), "wake")) {
		intake->may_be_flooded = true;
		return;
	}
	if (!fields[NFULA_PAYLOAD])
		return;
	struct arrival arrival = { path_of(fields), netlink_be32(fields[NFULA_IFINDEX_INDEV]),
		                   netlink_be32(fields[NFULA_IFINDEX_OUTDEV]) };
	struct nfulnl_msg_packet_hw sender;
	struct target asked;

	if (netlink_value(fields[NFULA_HWADDR], &sender, sizeof(sender)) &&
	    be16toh(sender.hw_addrlen) == MAC_BYTES)
		arrival.mac = sender.hw_addr;
	if (dnat_asked_target(fields[NFULA_CT], &asked))
		arrival.asked = &asked;
	intake_packet(intake,
	              (struct cursor){ mnl_attr_get_payload(fields[NFULA_PAYLOAD]),
	                               mnl_attr_get_payload_len(fields[NFULA_PAYLOAD]) },
	              arrival);
}

static bool drain(void *self, unsigned worker, struct intake *intake)
{
	struct reader *reader = &((struct nflog *)self)->readers[worker];
	int count = recvmmsg(fd_of(self, worker), reader->headers, DATAGRAMS_A_READ, 0, NULL);

	if (count < 0 && errno == ENOBUFS) {
		intake_lost(intake, COUNTER_kernel_dropped, gaps_note_overrun(&reader->gaps));
		return true;
	}
	for (int i = 0; i < count; i++) {
		int left = (int)reader->headers[i].msg_len;

		for (const struct nlmsghdr *message = (void *)reader->datagrams[i];
		     mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
			take_packet(reader, message, intake);
	}
	return count == DATAGRAMS_A_READ;
}

const struct capture_backend capture_nflog = {
	.id = BACKEND_NFLOG,
	.rules = RULES_PREFILTER,
	.fallback = &capture_packet,
	.open = open_groups,
	.close = close_groups,
	.fd = fd_of,
	.drain = drain,
};
