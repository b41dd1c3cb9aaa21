package engine

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
)

// A conduit carries a link's messages. It is a client's *proxy.Exchange, or an ownConnection.
type conduit interface {
	Send(msgs ...pgproto3.FrontendMessage)
	Meanwhile(work func())
	Next() (kind byte, err error)
	Body() ([]byte, error)
	State() proxy.TxState
}

// A peer is whoever a session answers. It is a *proxy.Session, or an ownConnection.
type peer interface {
	Database() string
	Parameter(name string) string
	Cycle() uint64
}
