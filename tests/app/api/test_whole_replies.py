import asyncio
from unittest.mock import Mock, call

from penchant.api.whole_replies import _Joining

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


def test_a_head_goes_with_its_body_and_is_never_left_behind():
    transport = Mock(is_closing=lambda: False)

    async def reply():
        joining = _Joining(transport)
        for data in HEAD, b"body", b"more", HEAD:
            joining.write(data)
        await asyncio.sleep(0)  # as for HEAD, or a stream whose first part is slow
        joining.write(HEAD)
        joining.close()

    asyncio.run(reply())
    alone = call.writelines((HEAD, b""))
    assert transport.mock_calls == [call.writelines((HEAD, b"body")), call.write(b"more"), alone, alone, call.close()]
