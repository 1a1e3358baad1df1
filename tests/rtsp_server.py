"""GStreamer's RTSP server on loopback, under the system's Python. It prints its port, and serves /belt."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

clip, port, user, password = sys.argv[1:]
Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( filesrc location={clip} ! matroskademux ! rtph264pay name=pay0 config-interval=-1 )")
role = "user, media.factory.access=(boolean)true, media.factory.construct=(boolean)true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))
token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "user")
auth.set_supported_methods(2)  # digest, as cameras ask
auth.add_digest(user, password, token)
server.set_auth(auth)
server.get_mount_points().add_factory("/belt", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
