package cli

import "golang.org/x/sys/windows"

// flushInput drops the keys that a console holds unread.
func flushInput(fd uintptr) { _ = windows.FlushConsoleInputBuffer(windows.Handle(fd)) }
