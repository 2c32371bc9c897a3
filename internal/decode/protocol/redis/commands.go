package redis

import (
	"strings"
	"sync"
)

// form says what follows a command's name, and how it is answered.
type form uint8

const (
	unknown     form = iota
	plain            // nothing that is shown
	keyed            // a key or a channel
	grouped          // a subcommand
	subscribing      // channels, each of which has a reply of its own
	streaming        // the server goes on sending after its reply
)

type known struct {
	name string
	form form
}

var commands = sync.OnceValue(func() map[string]known {
	all := map[string]known{}
	for f, names := range [...]string{
		plain: `AUTH ASKING BGREWRITEAOF BGSAVE BITOP BLMPOP BZMPOP DBSIZE DISCARD ECHO EVAL EVALSHA EVALSHA_RO EVAL_RO EXEC FCALL FCALL_RO
			FLUSHALL FLUSHDB HELLO INFO KEYS LASTSAVE LMPOP MULTI PING QUIT RANDOMKEY READONLY READWRITE REPLCONF REPLICAOF RESET ROLE SAVE
			SCAN SELECT SHUTDOWN SINTERCARD SWAPDB TIME UNWATCH WAIT XREAD XREADGROUP ZDIFF ZINTER ZMPOP ZUNION`,
		keyed: `APPEND BITCOUNT BITFIELD BITPOS BLMOVE BLPOP BRPOP BRPOPLPUSH BZPOPMAX BZPOPMIN COPY DECR DECRBY DEL DUMP EXISTS EXPIRE EXPIREAT
			EXPIRETIME GEOADD GEODIST GEOPOS GEORADIUS GEOSEARCH GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL HEXISTS HEXPIRE HGET HGETALL
			HINCRBY HINCRBYFLOAT HKEYS HLEN HMGET HMSET HRANDFIELD HSCAN HSET HSETNX HSTRLEN HVALS INCR INCRBY INCRBYFLOAT LINDEX LINSERT
			LLEN LMOVE LPOP LPOS LPUSH LPUSHX LRANGE LREM LSET LTRIM MGET MOVE MSET MSETNX PERSIST PEXPIRE PEXPIREAT PFADD PFCOUNT PFMERGE
			PSETEX PTTL PUBLISH RENAME RENAMENX RESTORE RPOP RPOPLPUSH RPUSH RPUSHX SADD SCARD SDIFF SDIFFSTORE SET SETBIT SETEX SETNX
			SETRANGE SINTER SINTERSTORE SISMEMBER SMEMBERS SMISMEMBER SMOVE SORT SPOP SPUBLISH SRANDMEMBER SREM SSCAN STRLEN SUNION
			SUNIONSTORE TOUCH TTL TYPE UNLINK WATCH XACK XADD XAUTOCLAIM XCLAIM XDEL XLEN XPENDING XRANGE XREVRANGE XTRIM ZADD ZCARD ZCOUNT
			ZINCRBY ZINTERSTORE ZMSCORE ZPOPMAX ZPOPMIN ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREM ZREMRANGEBYRANK ZREMRANGEBYSCORE
			ZREVRANGE ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNIONSTORE`,
		grouped:     `ACL CLIENT CLUSTER COMMAND CONFIG DEBUG FUNCTION LATENCY MEMORY MODULE OBJECT PUBSUB SCRIPT SENTINEL SLOWLOG XGROUP XINFO`,
		subscribing: `SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE`,
		streaming:   `MONITOR PSYNC SYNC`,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = known{name, form(f)}
		}
	}
	return all
})

// lookUp returns a word in capitals, or "" if it cannot be the name of a command.
func lookUp(word []byte) (name string, f form) {
	var upper [maxCommand]byte
	if len(word) > len(upper) {
		return "", unknown
	}
	for i, c := range word {
		if upper[i] = c; 'a' <= c && c <= 'z' {
			upper[i] -= 'a' - 'A'
		} else if c <= ' ' || c > '~' {
			return "", unknown
		}
	}
	if c, found := commands()[string(upper[:len(word)])]; found {
		return c.name, c.form
	}
	return string(upper[:len(word)]), unknown
}
