"""Puts gpuwhy in JupyterLab's launcher. Add this to ~/.jupyter/jupyter_server_config.py.

It needs jupyter-server-proxy, and gpuwhy on PATH. Jupyter alone knows the token, so other users of
the host cannot open the port.
"""
import secrets

gpuwhy_token = secrets.token_hex(24)
get_config().ServerProxy.servers.update({  # noqa: F821
    "gpuwhy": {
        "command": ["gpuwhy", "serve", "--port", "{port}"],
        "environment": {"GPUWHY_TOKEN": gpuwhy_token},
        "request_headers_override": {"Authorization": f"Bearer {gpuwhy_token}"},
        "launcher_entry": {"title": "GPU dashboard"},
        "new_browser_tab": False,
        "timeout": 30,
    },
})
