import pytest
import zmq

from jamdetect.alerts.publisher import Publisher
from jamdetect.errors import InputError


def test_subscriber_receives_json_and_a_second_bind_raises_input_error():
    publisher = Publisher("tcp://127.0.0.1:*")
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(b"")
        subscriber.connect(publisher.address)
        while not subscriber.poll(10):
            publisher.write({"event": "status"})
        assert subscriber.recv_json() == {"event": "status"}
    with pytest.raises(InputError, match="in use"):
        Publisher(publisher.address)
    publisher.close()
