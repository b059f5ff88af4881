//! The channel between a tap and the recorder.

use super::*;

fn read_all(mut connection: &Connection) -> Vec<u8> {
    let mut bytes = Vec::new();
    connection.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn what_was_sent_before_the_stop_arrives() {
    let dir = private_temp_dir().unwrap();
    let listener = Listener::bind(dir.path()).unwrap();
    let (stopped, stop) = io::pipe().unwrap();
    let client = Connection::open(listener.address()).unwrap();
    (&client).write_all(b"last words").unwrap();
    drop(client);
    drop(stop);

    let server = listener.accept_until(&stopped).unwrap().unwrap();
    assert_eq!(read_all(&server), b"last words");
    assert!(comes_true(|| listener
        .accept_until(&stopped)
        .unwrap()
        .is_none()));
}

#[test]
fn a_waiting_read_holds_up_no_write_and_can_be_stopped() {
    let dir = private_temp_dir().unwrap();
    let listener = Listener::bind(dir.path()).unwrap();
    let (stopped, _stop) = io::pipe().unwrap();
    let client = Connection::open(listener.address()).unwrap();
    let server = listener.accept_until(&stopped).unwrap().unwrap();
    let large = vec![7; 1 << 20];
    thread::scope(|scope| {
        let reader = scope.spawn(|| read_all(&server));
        (&server).write_all(b"?").unwrap();
        (&client).read_exact(&mut [0]).unwrap();
        (&client).write_all(&large).unwrap();
        server.stop_reading();
        assert!(reader.join().unwrap() == large);
    });
}

#[test]
fn many_connect_at_once() {
    let dir = private_temp_dir().unwrap();
    let listener = Listener::bind(dir.path()).unwrap();
    let (stopped, _stop) = io::pipe().unwrap();
    let mut received = Vec::new();
    thread::scope(|scope| {
        for number in 0..8 {
            let address = listener.address();
            scope.spawn(move || (&Connection::open(address).unwrap()).write_all(&[number]));
        }
        for _ in 0..8 {
            received.extend(read_all(&listener.accept_until(&stopped).unwrap().unwrap()));
        }
    });
    received.sort();
    assert_eq!(received, [0, 1, 2, 3, 4, 5, 6, 7]);
}
