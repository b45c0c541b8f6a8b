libshell_a_SOURCES += \
	src/firewall/install.c src/firewall/install.h \
	src/firewall/loader.c src/firewall/loader.h \
	src/firewall/nftables.h \
	src/firewall/notifications.c src/firewall/notifications.h \
	src/firewall/site_firewall.c src/firewall/site_firewall.h \
	src/firewall/table_contents.c src/firewall/table_contents.h \
	src/firewall/readers.c src/firewall/readers.h \
	src/firewall/ruleset.c src/firewall/ruleset.h \
	src/firewall/set_dump.c src/firewall/set_dump.h \
	src/firewall/sets.c src/firewall/sets.h \
	src/firewall/foreign_blocks.c src/firewall/foreign_blocks.h \
	src/firewall/sync.c src/firewall/sync.h \
	src/firewall/table_counters.c src/firewall/table_counters.h \
	src/firewall/tracking.c src/firewall/tracking.h \
	src/firewall/transaction.c src/firewall/transaction.h
