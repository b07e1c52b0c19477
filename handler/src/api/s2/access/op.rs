//! The operations that a token can be granted, and the groups that they fall in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Account,
    Basin,
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
}

macro_rules! operations {
    ($($op:ident $name:literal $level:ident $mode:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Op {
            $(#[serde(rename = $name)] $op,)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $name,)*
                }
            }

            pub fn group(self) -> (Level, Mode) {
                match self {
                    $(Self::$op => (Level::$level, Mode::$mode),)*
                }
            }
        }
    };
}

operations! {
    ListBasins "list-basins" Account Read,
    ListAccessTokens "list-access-tokens" Account Read,
    AccountMetrics "account-metrics" Account Read,
    ListLocations "list-locations" Account Read,
    GetDefaultLocation "get-default-location" Account Read,
    CreateBasin "create-basin" Account Write,
    DeleteBasin "delete-basin" Account Write,
    ReconfigureBasin "reconfigure-basin" Account Write,
    IssueAccessToken "issue-access-token" Account Write,
    RevokeAccessToken "revoke-access-token" Account Write,
    SetDefaultLocation "set-default-location" Account Write,
    GetBasinConfig "get-basin-config" Basin Read,
    ListStreams "list-streams" Basin Read,
    BasinMetrics "basin-metrics" Basin Read,
    CreateStream "create-stream" Basin Write,
    DeleteStream "delete-stream" Basin Write,
    ReconfigureStream "reconfigure-stream" Basin Write,
    GetStreamConfig "get-stream-config" Stream Read,
    CheckTail "check-tail" Stream Read,
    Read "read" Stream Read,
    StreamMetrics "stream-metrics" Stream Read,
    Append "append" Stream Write,
    Trim "trim" Stream Write,
    Fence "fence" Stream Write,
}

impl Op {
    pub fn is_on_account(self) -> bool {
        self.group().0 == Level::Account
    }
}

/// A set of operations. Its bits are never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ops(u32);

impl Ops {
    pub const ALL: Self = Self(u32::MAX);

    pub fn contains(self, op: Op) -> bool {
        self.0 & (1 << op as u32) != 0
    }

    pub fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<Op> for Ops {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> Self {
        Self(ops.into_iter().fold(0, |bits, op| bits | (1 << op as u32)))
    }
}
