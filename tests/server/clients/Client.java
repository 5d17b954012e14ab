import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;

/** Posts each FILE to its URL with a default client, which sends "Upgrade: h2c". Arguments: URL FILE OUTPUT... */
public class Client {
    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        for (int index = 0; index < arguments.length; index += 3) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(arguments[index]))
                .POST(HttpRequest.BodyPublishers.ofFile(Path.of(arguments[index + 1])))
                .build();
            client.send(request, HttpResponse.BodyHandlers.ofFile(Path.of(arguments[index + 2])));
        }
    }
}
