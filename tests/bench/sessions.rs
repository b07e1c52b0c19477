//! `s2 bench`, unthrottled: the official CLI's own load of append and read sessions.
