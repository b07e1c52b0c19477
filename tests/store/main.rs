//! One contract, `wit/store.wit`, checked on every store; and what is particular to some of them.

mod cassandra;
mod contract;
mod durable;
mod frozen;
mod host;
mod mongodb;
mod postgres;
mod postgres_commits;
mod servers;
mod site;
mod spin;
mod sqlite;
mod upgrade;

/// Makes a test of each named function, on a fresh database of one kind.
macro_rules! cases {
    ($kind:ident, $file:ident: $($case:ident),* $(,)?) => {
        $(#[test]
        fn $case() {
            if let Some(site) = crate::site::Site::new(crate::site::Kind::$kind) {
                crate::$file::$case(&site);
            }
        })*
    };
}

macro_rules! contract {
    ($kind:ident) => {
        cases!($kind, contract:
            values_come_back_in_the_order_asked,
            the_largest_key_and_value_are_kept,
            scans_follow_byte_order_and_stop_at_their_limits,
            ranges_are_deleted_before_the_other_writes,
            a_commit_may_touch_thousands_of_keys,
            a_dropped_transaction_changes_nothing,
            a_commit_needs_all_that_it_read_to_be_unchanged,
            concurrent_transfers_lose_nothing_and_never_deadlock,
            one_of_many_creators_of_a_key_wins,
            a_watch_returns_a_change_made_before_or_during_it,
            a_watch_times_out_with_what_was_seen,
            counts_add_up,
        );
    };
}

macro_rules! durable_stores {
    ($($module:ident: $kind:ident),*) => {
        $(mod $module {
            contract!($kind);
            cases!($kind, durable:
                commits_and_counts_outlive_the_store,
                a_slow_transaction_is_not_starved,
                a_newer_database_is_refused_and_left_untouched,
                a_foreign_database_is_refused_and_left_untouched,
            );
            cases!($kind, upgrade: an_older_database_is_upgraded_by_whoever_comes_first);
            cases!($kind, frozen: format_1_opens_whole_through_kills, format_2_opens_whole);
        })*
    };
}

mod memory {
    contract!(Memory);
}

mod host_memory {
    contract!(HostMemory);
    cases!(HostMemory, durable: a_slow_transaction_is_not_starved);
}

durable_stores!(
    host_sqlite: HostSqlite,
    host_postgres: HostPostgres,
    spin_sqlite: SpinSqlite,
    spin_libsql: SpinLibsql,
    spin_postgres: SpinPostgres
);

macro_rules! other_server {
    ($kind:ident) => {
        contract!($kind);
        cases!($kind, durable: commits_and_counts_outlive_the_store, a_slow_transaction_is_not_starved);
        cases!($kind, frozen: format_2_opens_whole);
        cases!($kind, servers:
            one_commit_and_one_read_may_be_large,
            what_is_too_large_is_refused_alone,
            nodes_share_an_identity_that_a_copy_lacks,
            of_two_that_each_read_what_the_other_writes_only_one_commits,
        );
    };
}

mod host_mongodb {
    other_server!(HostMongodb);
    cases!(HostMongodb, mongodb:
        a_newer_database_is_refused_by_a_running_node_and_a_new_one,
        an_older_database_is_upgraded,
        a_foreign_database_is_refused_and_left_untouched,
    );
}

mod host_cassandra {
    other_server!(HostCassandra);
    cases!(HostCassandra, cassandra:
        a_newer_keyspace_is_refused_and_left_untouched,
        a_foreign_keyspace_is_refused_and_left_untouched,
        a_second_node_waits_until_the_first_has_closed,
        a_reader_without_the_lease_sees_each_commit,
        what_is_trimmed_leaves_the_keyspace,
    );
}
