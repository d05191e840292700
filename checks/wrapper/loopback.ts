// Loaded before an HTTP server: it then listens on a free loopback port only, and prints its URL first.

import { Server } from "node:http";
import { Server as Socket, type AddressInfo } from "node:net";

Server.prototype.listen = function (this: Server) {
  this.once("listening", () => console.log(`url http://127.0.0.1:${(this.address() as AddressInfo).port}/mcp`));
  Socket.prototype.listen.call(this, { host: "127.0.0.1", port: 0 });
  return this;
};
