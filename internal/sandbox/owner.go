//go:build linux && (amd64 || arm64)

package sandbox

// FileOwner gives the user and group that an [Enclosed] child sees on the files of a mount's owner.
func FileOwner() (uid, gid int) {
	u := childUser(Enclosed)
	return u.uid, u.gid
}
