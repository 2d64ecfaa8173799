//go:build !linux

package connector

import (
	"net"
	"time"
)

func sendLimit(*net.TCPConn) time.Duration { return 0 }

func setSendLimit(*net.TCPConn, time.Duration) {}
