<?xml version="1.0" encoding="UTF-8"?>
<!-- One JSON array per event on standard output, for log.py to read. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <Console name="pipe" direct="true">
      <PatternLayout charset="UTF-8" alwaysWriteExceptions="false"
                     pattern='["%level","%enc{%logger}{JSON}","%enc{%message%n%throwable{40}}{JSON}"]%n'/>
    </Console>
  </Appenders>
  <Loggers>
    <!-- Storm's daemons are talkative. These three tell of the components, and pass on what they log. -->
    <Logger name="org.apache.storm.task.ShellBolt" level="info"/>
    <Logger name="org.apache.storm.spout.ShellSpout" level="info"/>
    <Logger name="org.apache.storm.executor.spout.SpoutExecutor" level="info"/>
    <Logger name="org.apache.storm.shade" level="error"/>
    <Logger name="org.apache.storm.flux" level="error"/>
    <Logger name="org.apache.storm" level="${sys:frontierbolt.storm.log:-warn}"/>
    <Root level="info"><AppenderRef ref="pipe"/></Root>
  </Loggers>
</Configuration>
