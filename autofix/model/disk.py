"""The errors that mean a full disk."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
