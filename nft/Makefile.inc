# The same templates are built into the program, and installed with their defaults put in, for
# people to read and to include.
nft_templates = \
	nft/block.nft.in \
	nft/cloak.nft.in \
	nft/cloak_interfaces.nft.in \
	nft/cloak_zone.nft.in \
	nft/feeds.nft.in \
	nft/inline.nft.in \
	nft/inline_interfaces.nft.in \
	nft/interfaces.nft.in \
	nft/known.nft.in \
	nft/nflog.nft.in \
	nft/nfqueue.nft.in \
	nft/packet.nft.in \
	nft/prefilter.nft.in \
	nft/shed.nft.in \
	nft/shed_interfaces.nft.in \
	nft/synguard.nft.in \
	nft/synwatch.nft.in \
	nft/untrack.nft.in \
	nft/untrack_feeds.nft.in \
	nft/untrack_non_tcp.nft.in \
	nft/xdp.nft.in

nftdir = $(pkgdatadir)/nft
nodist_nft_DATA = $(nft_templates:.nft.in=.nft) nft/scanward.nft
EXTRA_DIST += $(nft_templates) nft/defaults.sed nft/embed nft/expand nft/scanward.head
BUILT_SOURCES += gen/nft_files.h
CLEANFILES += gen/nft_files.h $(nodist_nft_DATA)
SUFFIXES = .nft.in .nft

gen/nft_files.h: nft/embed nft/expand $(nft_templates)
	$(AM_V_GEN)$(MKDIR_P) gen && (cd $(srcdir) && $(SHELL) nft/embed $(nft_templates)) >$@.new && mv $@.new $@

.nft.in.nft:
	$(AM_V_GEN)$(MKDIR_P) nft && $(SHELL) $(srcdir)/nft/expand $< >$@.new && \
		sed -i -f $(srcdir)/nft/defaults.sed $@.new && mv $@.new $@

$(nodist_nft_DATA): nft/defaults.sed nft/expand

# Joined, since nft looks for a relative include in the current directory. The order matters.
nft_parts = nft/block.nft nft/known.nft nft/synwatch.nft nft/prefilter.nft nft/nflog.nft \
	nft/shed.nft nft/cloak.nft

nft/scanward.nft: nft/scanward.head $(nft_parts)
	$(AM_V_GEN)awk 'FNR == 1 && NR > 1 { print "" } 1' $(srcdir)/nft/scanward.head $(nft_parts) >$@.new && mv $@.new $@
