"""MongoDB and Cassandra servers of the tests' own, on free loopback ports. They sync as real ones do.

`.ci/databases` installs both. This package uses only the standard library, as the Rust tests run it too.
"""

from .cassandra import Cassandra
from .mongodb import Mongodb

DATABASES = {"mongodb": Mongodb, "cassandra": Cassandra}
