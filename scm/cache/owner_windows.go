package cache

import "io/fs"

// Windows keeps a user's cache folder private through the profile's access list.
func ownedByUs(fs.FileInfo) bool { return true }
