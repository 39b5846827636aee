//go:build !amd64 || purego

package kernel

func supported() []set { return []set{portable} }
