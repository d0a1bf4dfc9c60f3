import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.concurrent.FutureTask;
import javax.net.ssl.*;

/**
 * Mutual TLS on loopback. The arguments come in threes: a server's folder, a client's, and the host that is dialled.
 * Each folder has keystore.p12 and truststore.p12. Prints the client's URI as the server saw it, or "refused".
 */
public class Handshakes {
    static final char[] PASSWORD = "changeit".toCharArray();

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 3) {
            System.out.println(call(context(args[i]), context(args[i + 1]), args[i + 2]));
        }
    }

    static KeyStore load(Path file, char[] password) throws Exception {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        try (InputStream in = Files.newInputStream(file)) {
            store.load(in, password);
        }
        return store;
    }

    static SSLContext context(String folder) throws Exception {
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(load(Path.of(folder, "keystore.p12"), PASSWORD), PASSWORD);
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        // With no password, as when only javax.net.ssl.trustStore is set.
        trust.init(load(Path.of(folder, "truststore.p12"), null));
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }

    static String call(SSLContext server, SSLContext client, String host) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (var listener = (SSLServerSocket) server.getServerSocketFactory().createServerSocket(0, 1, loopback)) {
            listener.setNeedClientAuth(true);
            FutureTask<String> served = new FutureTask<>(() -> serve(listener));
            new Thread(served).start();
            Socket plain = new Socket(loopback, listener.getLocalPort());
            try (var socket = (SSLSocket) client.getSocketFactory().createSocket(plain, host, 443, true)) {
                SSLParameters parameters = socket.getSSLParameters();
                parameters.setEndpointIdentificationAlgorithm("HTTPS");
                socket.setSSLParameters(parameters);
                return socket.getInputStream().read() == 1 ? served.get() : "refused";
            } catch (java.io.IOException refusal) {
                return "refused";
            }
        }
    }

    static String serve(SSLServerSocket listener) throws Exception {
        try (var socket = (SSLSocket) listener.accept()) {
            socket.getOutputStream().write(1);
            var caller = (X509Certificate) socket.getSession().getPeerCertificates()[0];
            return caller.getSubjectAlternativeNames().iterator().next().get(1).toString();
        }
    }
}
