# The same files are built into the program, and installed for people to read and to include.
nftdir = $(pkgdatadir)/nft
dist_nft_DATA = \
	nft/block.nft \
	nft/gate.nft \
	nft/interfaces.nft \
	nft/nflog.nft \
	nft/nfqueue.nft \
	nft/packet.nft \
	nft/prefilter.nft \
	nft/relief.nft \
	nft/synguard.nft \
	nft/synwatch.nft \
	nft/untrack.nft \
	nft/xdp.nft

EXTRA_DIST += nft/embed
BUILT_SOURCES += gen/nft_files.h
CLEANFILES += gen/nft_files.h

gen/nft_files.h: nft/embed $(dist_nft_DATA)
	$(AM_V_GEN)$(MKDIR_P) gen && (cd $(srcdir) && $(SHELL) nft/embed $(dist_nft_DATA)) >$@.new && mv $@.new $@

# Joined, since nft looks for a relative include in the current directory. The order matters.
nft_parts = nft/scanward.head nft/block.nft nft/synwatch.nft nft/prefilter.nft nft/nflog.nft
nodist_nft_DATA = nft/scanward.nft
EXTRA_DIST += nft/scanward.head
CLEANFILES += nft/scanward.nft

nft/scanward.nft: $(nft_parts)
	$(AM_V_GEN)$(MKDIR_P) nft && (cd $(srcdir) && awk 'FNR == 1 && NR > 1 { print "" } 1' $(nft_parts)) >$@.new && mv $@.new $@
