// Package admission shares a node among queries, so that no number or size of them
// can starve writes or exhaust memory.
//
// A query works only while it holds one of a few slots, and gives that up whenever it
// waits for its reader. What it gathers is charged to an account, by the structure that
// grows. Only the node that coordinates a query gives it a slot: were the nodes that it
// asks to do so too, two could each wait for the other's. They only keep an account.
//
// The package knows nothing of what a query asks, nor of how it is answered.
package admission
