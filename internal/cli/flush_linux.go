package cli

import "golang.org/x/sys/unix"

// flushInput drops the keys that a terminal holds unread.
func flushInput(fd uintptr) { _ = unix.IoctlSetInt(int(fd), unix.TCFLSH, unix.TCIFLUSH) }
