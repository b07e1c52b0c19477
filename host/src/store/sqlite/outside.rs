//! Notices other programs at work on the file, and keeps a stale read from overwriting what they wrote.
//!
//! SQLite says only that someone else has been there. That is mostly a checkpoint, `ANALYZE` or `VACUUM`, which
//! change no entry and must fail no write. So what a group has read is then compared with the file.

use rusqlite::Connection;
use tailrace_schema::FORMAT_VERSION;

use super::{Shared, readers};
use crate::store::buffer::Group;
use crate::store::{Error, Result};

pub struct Outside {
    /// SQLite changes this when any other connection commits or empties the log.
    data_version: i64,
    /// How many of the next groups may hold reads from before the last change.
    doubtful_groups: u8,
}

impl Outside {
    pub fn new(connection: &Connection) -> rusqlite::Result<Self> {
        Ok(Self { data_version: data_version(connection)?, doubtful_groups: 0 })
    }

    /// Forgets all that is known of the file, if another program has been at it.
    pub fn look(&mut self, connection: &Connection, shared: &Shared) -> Result<()> {
        let data_version = data_version(connection)?;
        if data_version == self.data_version {
            return Ok(());
        }
        let mut state = shared.state.lock();
        let stale = std::mem::take(&mut state.cache);
        state.generation += 1;
        drop((state, stale));
        shared.quarantine.clear();
        shared.watchers.wake_all();

        let version: i64 =
            connection.query_row("SELECT version FROM tailrace_format", [], |row| row.get(0))?;
        if version != FORMAT_VERSION {
            return Err(Error::Failed(format!(
                "the database now has format version {version}, and this Tailrace writes only version {FORMAT_VERSION}"
            )));
        }
        // The group that is being written, and the one that is open.
        *self = Self { data_version, doubtful_groups: 2 };
        Ok(())
    }

    /// Fails unless all that the group has read still holds. Call it with the write lock held.
    pub fn validate(&mut self, connection: &Connection, shared: &Shared, group: &Group) -> Result<()> {
        self.look(connection, shared)?;
        if self.doubtful_groups == 0 {
            return Ok(());
        }
        for (key, value) in &group.reads {
            if readers::get(connection, key)? != *value {
                tracing::warn!("another program has written to the database; only one server may use it");
                return Err(Error::Busy("another program has changed what this write depends on".into()));
            }
        }
        Ok(())
    }

    /// Call this once for each group, however it ended.
    pub fn note_group(&mut self) {
        self.doubtful_groups = self.doubtful_groups.saturating_sub(1);
    }
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
}
